"""Writes random Triton kernels, whose results are exact however they are computed.

Every value is a small whole number, so that sums in any order, and narrow floats, lose nothing.
"""

import random
from dataclasses import dataclass

#: The elements of each input, and those that one result may fill.
SIZE, ROOM = 4096, 1024
INPUTS = {"int32": "a", "int64": "b", "float32": "c", "float16": "d", "int8": "e"}
SIDES = (1, 2, 4, 8, 16, 32)


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple[int, int]
    type: str


class Kernel:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.indent, self.names, self.results = [], 1, 0, 0
        self.scalars = ["n", "m", "pid"]
        self.values = [self.load((self.pick(*SIDES), self.pick(*SIDES)))]
        self.statements(14)
        for value in self.values[-6:]:
            self.store(value)
        head = "import triton\nimport triton.language as tl\n\n@triton.jit\n"
        head += f"def kernel({', '.join(INPUTS.values())}, out, sums, n, m):\n"
        self.source = head + "    pid = tl.program_id(0)\n" + "\n".join(self.lines) + "\n"

    def pick(self, *choices):
        return self.random.choice(choices)

    def add(self, line):
        self.lines.append("    " * self.indent + line)

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def define(self, text, shape, type):
        """Brings it back between -11 and 11."""
        value = Value(self.name(), shape, type)
        self.add(f"{value.name} = (({text}).to(tl.int32) % 12).to(tl.{type})")
        return value

    def alias(self, text, shape, type):
        self.add(f"{(name := self.name())} = {text}")
        return Value(name, shape, type)

    def like(self, shape, may_broadcast=True):
        def fits(own, wanted):
            return own == wanted or (may_broadcast and own == 1)

        found = [each for each in self.values if all(map(fits, each.shape, shape))]
        return self.pick(*found) if found and self.random.random() < 0.8 else self.load(shape)

    def index(self, shape, axis):
        return f"tl.arange(0, {shape[axis]})[{'None, :' if axis else ':, None'}]"

    def term(self, shape, axis):
        """From 0 to 1,300."""
        index, scalar = self.index(shape, axis), self.pick(*self.scalars)
        index = self.pick(index, index, f"{index}.to(tl.int64)", f"({index} + {scalar})")
        return self.pick(index, index, f"{index} * 33", f"{index} * m", f"(40 - {index})",
                         f"{index} % n", f"({index} // 2) * 7", f"({index} % 64) * 32")  # fmt: skip

    def offsets(self, shape):
        both = f"{self.term(shape, 0)} + {self.term(shape, 1)}"
        return self.pick(both, both, both, f"({both}) % 97", f"({both}) ^ 5")

    def mask(self, shape):
        def part():
            left = self.pick(self.term(shape, 0), self.term(shape, 1), self.offsets(shape), "pid")
            right = self.pick(*self.scalars, "3", "n * 2", self.index(shape, self.pick(0, 1)))
            return f"(({left}) {self.pick('<', '<', '<=', '>', '>=', '!=')} {right})"

        return self.pick(part(), f"{part()} & {part()}", f"{part()} & ({part()} | {part()})")

    def load(self, shape, pointers=None, type=None):
        type = type or self.pick(*INPUTS)
        pointers = (
            pointers or f"{INPUTS[type]} + {self.pick(*self.scalars)} + ({self.offsets(shape)})"
        )
        other = self.pick("3", f"({self.index(shape, 1)} % 5).to(tl.{type})")
        masked = self.pick("", f", {self.mask(shape)}, {other}")
        return self.alias(f"tl.load({pointers}{masked})", shape, type)

    def store(self, value):
        rows, columns = (self.index(value.shape, axis) for axis in (0, 1))
        place = self.pick(f"{rows} * 32 + {columns}", f"{rows} + {columns} * 32")
        start = f"(pid + 2 * {self.results}) * {ROOM}"
        mask = self.pick("", f", {self.mask(value.shape)}")
        self.add(f"tl.store(out + {start} + {place}, {value.name}.to(tl.float32){mask})")
        self.results += 1

    def arithmetic(self, x):
        y = self.like(x.shape)
        a, b = x.name, f"{y.name}.to(tl.{x.type})"
        forms = [f"{a} + {b}", f"{a} * {b}", f"{b} - {a}", f"tl.maximum({a}, {b})", f"tl.abs({a})"]
        forms += [f"tl.where({a} > {b}, {a}, -{b})", f"({a} <= {b}) ^ ({a} == 0)"]
        if x.type.startswith("int"):
            forms += [f"{a} // ({b} | 1)", f"{a} % ({b} | 1)", f"{a} >> ({b} & 3)", f"{a} & ~{b}"]
        return self.define(self.pick(*forms), x.shape, self.pick(*INPUTS))

    def reduce(self, x):
        axis = self.pick(0, 1)
        shape = (1, x.shape[1]) if axis == 0 else (x.shape[0], 1)
        name = self.pick("sum", "max", "min", "argmax")
        wide = f"{x.name}.to(tl.{self.pick('int32', 'float32')})"
        return self.define(f"tl.{name}({wide}, {axis}, keep_dims=True)", shape, x.type)

    def scan(self, x):
        text = f"tl.cumsum({x.name}.to(tl.int32), {self.pick(0, 1)}, {self.pick(True, False)})"
        return self.define(text, x.shape, x.type)

    def rearrange(self, x):
        rows, columns = x.shape
        return self.pick(
            lambda: self.alias(f"tl.trans({x.name})", (columns, rows), x.type),
            lambda: self.alias(f"tl.reshape({x.name}, {columns}, {rows})", (columns, rows), x.type),
            lambda: self.alias(f"tl.split(tl.join({x.name}, -{x.name}))[1]", x.shape, x.type),
        )()

    def dot(self, x):
        rows, depth, columns = (self.pick(16, 32) for _ in range(3))
        type = self.pick("float32", "float16")
        left, right = self.like((rows, depth), False), self.like((columns, depth), False)
        text = f"tl.dot({left.name}.to(tl.{type}), tl.trans({right.name}).to(tl.{type}))"
        return self.define(f"{text} + {self.like((rows, columns)).name}", (rows, columns), type)

    def effect(self, x):
        if self.pick(True, False):
            self.store(x)
        else:
            where = f"sums + ({self.offsets(x.shape)})"
            self.add(f"tl.atomic_add({where}, {x.name}.to(tl.int32), {self.mask(x.shape)})")
        return self.load(x.shape)

    def nest(self, x):
        """A loop or a branch, which changes two tensors and a tensor of pointers."""
        # If two names began with one value, Triton would not see that a swap changes them.
        first, second = (
            self.define(each.name, x.shape, x.type) for each in (x, self.like(x.shape, False))
        )
        pointers, turn = self.name(), self.name()
        self.add(f"{pointers} = a + ({self.offsets(x.shape)})")
        self.add(f"{turn} = pid")
        outside, scalars = self.values, self.scalars
        head = self.pick(f"for {turn}_ in range(pid, n, 4):", f"while {turn} < 3:", "if pid > 0:")
        self.add(head)
        self.indent += 1
        self.scalars = [*scalars, turn]
        self.values = [*outside, first, second, self.load(x.shape, pointers, "int32")]
        self.statements(3)
        changed = self.define(f"{self.like(x.shape).name} + {first.name}", x.shape, x.type).name
        square = x.shape[0] == x.shape[1]
        kept = self.pick(first.name, changed, f"tl.trans({second.name})" if square else second.name)
        self.add(f"{first.name}, {second.name} = {self.pick(second.name, changed)}, {kept}")
        self.add(f"{pointers} += {self.pick('m', '1', self.index(x.shape, 1))}")
        self.add(f"{turn} += 1")
        self.indent -= 1
        self.values, self.scalars = [*outside, first, second], scalars
        return self.load(x.shape, pointers, "int32")

    def statements(self, count):
        kinds = [self.arithmetic] * 3 + [self.reduce, self.scan, self.rearrange, self.dot]
        kinds += [self.effect] + [self.nest] * (self.indent < 3)
        for _ in range(count):
            made = self.pick(*kinds)(self.pick(*self.values[-4:]))
            self.values.append(made)
