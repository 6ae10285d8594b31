"""Random expressions of CUDA C++, for random_kernels.py.

Every value has bounds, which keep signed arithmetic from overflowing, and a level, which says what
threads agree on it. Every scope has a level too, which says what threads reach it together, and so
how it may wait.
"""

import random
from dataclasses import dataclass, replace

# LANES is for scopes alone: the lanes of the scope's mask.
BLOCK, WARP, LANES, THREAD = range(4)
WIDE = ["i32", "i32", "i32", "u32", "u32", "i64", "u64"]
TYPES = [*WIDE, "i8", "u8", "i16", "u16"]


def limits(type):
    bits = int(type[1:])
    return (0, 2**bits - 1) if type[0] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


@dataclass(frozen=True)
class Value:
    #: An @ stands for any unsigned value.
    text: str
    type: str
    level: int = THREAD
    bounds: tuple[int, int] | None = None
    is_writable: bool = False
    may_be_shared: bool = False

    def __str__(self):
        return self.text

    @property
    def range(self):
        return self.bounds or limits(self.type)

    def to(self, type):
        text = self.text if type == self.type else f"({type}){self}"
        return Value(text, type, bounds=self.range if fits(self.range, type) else None)


def fits(bounds, type):
    return limits(type)[0] <= bounds[0] and bounds[1] <= limits(type)[1]


def constant(number):
    type, suffix = ("i32", "") if abs(number) < 2**31 else ("i64", "LL")
    return Value(f"{number}{suffix}", type, BLOCK, (number, number))


def arithmetic(left, sign, right, type):
    """Signed where it cannot overflow, since the compiler then knows more."""
    left, right = left.to(type), right.to(type)
    corners = [{"+": x + y, "-": x - y, "*": x * y}[sign] for x in left.range for y in right.range]
    if fits(bounds := (min(corners), max(corners)), type):
        return Value(f"({left} {sign} {right})", type, bounds=bounds)
    unsigned = "u" + type[1:]
    return Value(f"({left.to(unsigned)} {sign} {right.to(unsigned)})", unsigned).to(type)


def cells(type, *texts, **traits):
    return tuple(Value(text, type, is_writable=True, **traits) for text in texts)


def inputs(index):
    return (Value(f"in[{index}]", "i32"),)


@dataclass(frozen=True)
class Scope:
    values: tuple[Value, ...]
    level: int = BLOCK
    mask: str = "~0u"
    #: Those that leave the threads of the enclosing scopes together.
    jumps: tuple[str, ...] = ()
    is_in_function: bool = False
    #: If not, s[t] is the thread's own.
    is_s_published: bool = False

    def plus(self, *values):
        return replace(self, values=self.values + values)

    def under(self, level):
        """Inside a condition of this level."""
        return self if level <= self.level else replace(self, level=level, jumps=())

    def among(self, mask):
        return replace(self, level=LANES, mask=mask, jumps=())

    def jumping(self, *jumps):
        return replace(self, jumps=(*self.jumps, *jumps))


class Expressions:
    """None has a side effect, and the threads of `level` agree on each."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def any_level(self):
        return self.pick(BLOCK, WARP, THREAD, THREAD)

    def number(self):
        edge = self.pick(1, -1) * 2 ** self.pick(7, 8, 15, 16, 31, 32, 62)
        near = self.random.randint(-40, 40)
        return constant(self.pick(0, 1, 5, 32, near, near, abs(near) * 3, edge, edge + near))

    def choose(self, scope, candidates, level=None):
        """Prefers the newest. Its index has `level`, or else its own."""
        chosen = self.pick(*(candidates[-4:] if self.chance(0.5) else candidates))
        if "@" not in chosen.text:
            return chosen
        index = self.value(scope, chosen.level if level is None else level, 0).to("u32")
        return replace(chosen, text=chosen.text.replace("@", index.text))

    def place(self, scope, type=None, level=None):
        """Something that may be assigned to here, or None."""
        found = [it for it in scope.values if it.is_writable and it.level >= scope.level]
        found = [it for it in found if type in (None, it.type) and level in (None, it.level)]
        return self.choose(scope, found) if found else None

    def rank(self, scope, level):
        """Often a thread's index, and never a load."""
        known = [it for it in scope.values if it.level <= level and not set("[*") & set(it.text)]
        return self.pick(*([it for it in known if it.level == level] or known))

    def crossing(self, rank, type, stride):
        """Passes 0, or wraps around, among the first few threads."""
        wide = "u64" if type[1:] == "64" else "u32"
        start = self.pick(0, 2 ** (int(type[1:]) - 1)) - stride * self.random.randrange(1, 40)
        start = (start + self.pick(0, 0, 1)) % 2 ** int(wide[1:])
        return Value(f"(({wide}){rank} * {stride} + ({wide}){start}U)", wide).to(type)

    def linear(self, scope, level):
        if level == THREAD and self.chance(0.3):
            type, stride = self.pick(*TYPES), self.pick(1, 1, 2, 3, -1, -3)
            return self.crossing(self.pick("g", self.rank(scope, level)), type, stride)
        value, type = self.rank(scope, level), self.pick(*WIDE)
        if self.chance(0.5):
            stride = self.pick(-1, -1, 2, 3, -5, 32, 1000, 2**24 + 1, -(2**27), 2**30, 2**57 + 1)
            value = arithmetic(value, "*", constant(stride), type)
        if self.chance(0.6):
            base = self.number() if self.chance(0.6) else self.rank(scope, self.pick(BLOCK, level))
            value = arithmetic(base, self.pick("+", "-"), value, type)
        if self.chance(0.07):
            other = self.linear(scope, level).to(type)
            value = Value(f"(u > {self.pick(-30, 30)} ? {value.to(type)} : {other})", type)
        return value.to(self.pick(*TYPES)) if self.chance(0.25) else value

    def stepped(self, value):
        type = self.pick(value.type if value.type in WIDE else "i32", self.pick(*WIDE))
        value, sign = value.to(type), self.pick("/", "%", ">>", "&")
        operands = {">>": (1, 2, 5, 7, 31), "&": (1, 3, 31, 32, 0x55, 255, -4, -32)}
        operand = constant(self.pick(*operands.get(sign, (2, 7, 9, 16, 25, 32, 100, -3))))
        if sign in "/%" and self.chance(0.4):
            # None is 0 or -1.
            operand = Value(self.pick("(u & ~3 | 2)", "(u & ~3 | 1)", "(n % 50 + 1)"), "i32")
        largest = max(map(abs, value.range))
        bounds = (-largest if type[0] == "i" else 0, largest)
        is_bounded = sign != "&" and fits(bounds, type)
        text = f"({value} {sign} {operand.to(type)})"
        return Value(text, type, bounds=bounds if is_bounded else None)

    def value(self, scope, level=THREAD, depth=2):
        kind = self.random.randrange(13 if depth else 7)
        if kind < 2:
            return self.choose(scope, [it for it in scope.values if it.level <= level], level)
        if kind < 7:
            linear = self.linear(scope, level)
            return self.pick(
                linear, linear, self.stepped(linear), self.stepped(linear), self.number()
            )
        type = self.pick(*WIDE)
        x, y = (self.value(scope, level, depth - 1).to(type) for _ in range(2))
        if kind < 10:
            return arithmetic(x, self.pick("+", "+", "-", "*"), y, type)
        if kind == 10:
            return self.stepped(x)
        if kind == 11:
            return Value(f"({self.condition(scope, level, 0)} ? {x} : {y})", type)
        forms = [f"({x} ^ {y})", f"({x} | {y})", f"min({x}, {y})", f"max({x}, {y})"]
        forms += [f"({x} >> ({y} & 31))", f"({type})((u64){x} << ({y} & 31))"]
        forms += [f"({x} {self.pick('/', '%')} (({y} & 15) + 1))"]
        return Value(self.pick(*forms, f"({type})(({x} & 1023) * 0.5f + ({y} & 63))"), type)

    def condition(self, scope, level=THREAD, depth=1):
        if depth and self.chance(0.25):
            x, y = (self.condition(scope, it, 0) for it in (level, self.pick(BLOCK, level)))
            return f"({x} {self.pick('&&', '||', '&', '|', '!=')} {y})"
        if self.chance(0.2):
            return f"(({self.value(scope, level, 1)} & {self.pick(1, 2, 5, 32)}) != 0)"
        if level == THREAD and self.chance(0.3):
            type, stride = self.pick(*WIDE), self.pick(1, 2, -1, -3)
            x, y = (self.crossing("g", type, stride) for _ in range(2))
            reached = replace(x, text=x.text.replace("g", "(u & 31)"))
            x, y = self.random.sample([x, self.pick(y, reached, self.crossing("u", type, 1))], 2)
            return f"({x} {self.pick('<', '<=', '>', '>=')} {y})"
        x = self.linear(scope, level)
        if self.chance(0.25):
            sign, small = self.pick("==", "!=", "<", ">"), self.pick(0, 0, 1, 2, -1)
            return f"({self.stepped(x)} {sign} {small})"
        y = self.pick(self.number(), self.rank(scope, BLOCK), self.linear(scope, level))
        x, y = self.pick((x, y), (y, x))
        return f"({x} {self.pick('<', '<', '<=', '>', '>=', '==', '!=')} {y})"
