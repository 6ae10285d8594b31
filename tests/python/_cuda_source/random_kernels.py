"""Writes a random kernel that has no race and no undefined arithmetic.

Each statement is safe by itself, so a kernel stays so when one is left out. Kernels do count on
what the docs promise beyond CUDA: a shuffle from a lane that takes no part gives 0.
"""

import itertools
from dataclasses import replace

from random_values import (
    BLOCK,
    LANES,
    THREAD,
    TYPES,
    WARP,
    WIDE,
    Expressions,
    Scope,
    Value,
    arithmetic,
    cells,
    inputs,
)

# g is a thread's rank in the grid, and t in its block. A flat kernel cannot tell blocks apart.
_X, _Y, _Z = (f"(blockIdx.{it} * blockDim.{it} + threadIdx.{it})" for it in "xyz")
_WIDTH, _HEIGHT, _DEPTH = (f"(gridDim.{it} * blockDim.{it})" for it in "xyz")
FLAT_RANKS = {
    1: f"const i32 g = {_X}, total = {_WIDTH};",
    3: f"const i32 g = ({_Z} * {_HEIGHT} + {_Y}) * {_WIDTH} + {_X},\n"
    f"total = {_WIDTH} * {_HEIGHT} * {_DEPTH};",
}
RANKS = {
    1: "const i32 t = threadIdx.x, size = blockDim.x, block = blockIdx.x, blocks = gridDim.x;",
    3: "const i32 t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x,\n"
    "size = blockDim.x * blockDim.y * blockDim.z, blocks = gridDim.x * gridDim.y * gridDim.z,\n"
    "block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;",
}
DERIVED_RANKS = "const i32 g = block * size + t, total = blocks * size, lane = t % 32;"
RETURN = "a[kResults + g] ^= h; return;"


class Kernel(Expressions):
    """`text` defines kernel_SEED, and `statements` are the parts of it that may be left out.

    A method for a statement returns its text and the values that it declares, or None if it
    cannot stand in that scope.
    """

    def __init__(self, seed):
        super().__init__(seed)
        self.seed, self.dimensions = seed, self.pick(1, 1, 3)
        self.names = (f"v{count}" for count in itertools.count())
        self.functions, self.statements = [], []
        self.budget = self.pick(2, 3, 3, 4, 4, 5, 6, 8, 11)
        # A loose kernel has one kind of wait, anywhere: the threads' nth waits meet.
        self.style = self.pick("flat", "no waits", "loose", *["orderly"] * 4)
        self.loose_wait = self.pick(("__syncthreads_count(#)", "i32"), self.shuffle("~0u"))
        self.kinds = [self.declare, self.assign, self.assign, self.branch, self.loop] * 2
        self.kinds += [self.aggregate, self.alias, self.jump, self.jump, self.switch, self.goto]
        self.kinds += [self.strided_loop, self.strided_loop, self.elect, self.vector, self.atomic]
        self.kinds += [self.call, self.probe, self.probe, self.fields]
        if self.style == "loose":
            self.kinds += [self.wait] * 8
        elif self.style == "orderly":
            self.kinds += [self.wait] * 6 + [self.publish, self.partition, self.paired] * 2
            self.kinds += [self.tile, self.tile, self.tree, self.voting_loop, self.coalesce]

        self.shared_type = self.pick(*TYPES)
        self.ranks, self.common = self.surroundings()
        start = f"{self.ranks}\nu32 h = 0;\n{self.shared_array()}"
        if any(it.text == "o.large" and it.level == THREAD for it in self.common):
            start += " o.large ^= g;"
        body = self.block(Scope(self.common + self.own_shared()), self.budget)
        kernel = f"__global__ void kernel_{seed}(PARAMETERS) {{\n{start}\n{body}\n{RETURN}\n}}"
        self.text = "\n".join([f"namespace seed_{seed} {{", *self.functions, kernel, "}"])

    def surroundings(self):
        """What the kernel and each function start with, and the values that they then have."""
        known = [("u", BLOCK, -100, 100), ("n", BLOCK, 0, 8192), ("total", BLOCK, 1, 2048)]
        known += [("g", THREAD, 0, 2047)] * 2
        ranks = FLAT_RANKS[self.dimensions]
        if self.style == "flat" and self.chance(0.3):
            leak = self.pick("threadIdx.x", "blockIdx.x", "(blockIdx.x * blockDim.x)")
            known += [(f"(i32){leak}", THREAD, 0, 2047)] * 2
        elif self.style != "flat":
            ranks = f"{RANKS[self.dimensions]}\n{DERIVED_RANKS}"
            known += [("size", BLOCK, 1, 1024), ("block", BLOCK, 0, 63), ("(t / 32)", WARP, 0, 31)]
            known += [("t", THREAD, 0, 1023)] * 3 + [("lane", THREAD, 0, 31)]
            known += [(f"i32(threadIdx.{it})", THREAD, 0, 1023) for it in "xyz"[: self.dimensions]]
        values = tuple(Value(text, "i32", level, (low, high)) for text, level, low, high in known)
        level = self.pick(BLOCK, BLOCK, BLOCK, THREAD)
        for type, member in ("i8", "small"), ("i64", "large"), ("u16", "table[@ % 4]"):
            values += cells(type, f"o.{member}", level=level)
        values += inputs("g") + inputs(self.pick("2 * g + 1", "total - g", "g / 3", "g + u + 100"))
        values += (Value("in[@ % 4096]", "i32", BLOCK),)
        values += cells("u32", "a[kQuads + 4 * g + 1]", "b[kQuads + 4 * g + @ % 4]")
        return ranks, values + cells("u32", "a[g]", "b[g]", "b[g + @ % 4 * total]")

    def shared_array(self):
        type = self.shared_type
        if self.style == "flat":
            return f"{type}* s = nullptr;"
        ways = [f"__shared__ {type} s[1024];", f"{type}* s = ({type}*)dynamic_shared + 1;"]
        return self.pick(*ways, f"{type}* s = ({type}*)(a + kScratch) + g - t;") + " s[t] = in[g];"

    def own_shared(self):
        return () if self.style == "flat" else cells(self.shared_type, "s[t]", may_be_shared=True)

    def record(self, text):
        self.statements.append(text)
        return text

    def observe(self, value):
        high = f" + u32({value} >> 32) * 5" if value.type[1:] == "64" else ""
        # Code that stores is compiled in other ways than code that only computes.
        sum = self.pick("h", "a[kResults + g]")
        return self.record(f"{sum} = {sum} * 33 + {value.to('u32')}{high};")

    def block(self, scope, length=None):
        lines, declared = [], []
        for _ in range(length or self.pick(1, 1, 2, 3)):
            if self.budget <= 0:
                break
            self.budget -= 1
            while (made := self.pick(*self.kinds)(scope)) is None:
                pass
            lines.append(self.record(made[0]))
            scope, declared = scope.plus(*made[1:]), [*declared, *made[1:]]
        seen = [self.choose(scope, [it]) for it in declared if self.chance(0.8)]
        return "\n".join([*lines, *map(self.observe, seen or [self.value(scope, THREAD, 1)])])

    def braced(self, scope, length=None):
        return f"{{\n{self.block(scope, length)}\n}}"

    def define(self, text, type, level=THREAD):
        name = next(self.names)
        return f"{type} {name} = {text};", Value(name, type, level, is_writable=True)

    # Data

    def declare(self, scope):
        level = self.any_level()
        value = self.value(scope, level)
        name = next(self.names)
        if self.chance(0.25):
            real = f"{self.pick('float', 'double')} {name} = ({value} & 1023) * 0.5f;"
            text = self.pick(real, f"bool {name} = {self.condition(scope, level)};")
            return text, Value(f"(i32)({name} * 2)", "i32", level, (0, 1023))
        if self.chance(0.4):
            return f"const auto {name} = {value};", Value(name, value.type, level, value.bounds)
        return self.define(value, self.pick(*TYPES), self.pick(level, THREAD))

    def probe(self, scope):
        """Arithmetic on indices, in full width."""
        linear = self.crossing("g", self.pick(*WIDE), self.pick(1, 1, 2, 3, -1))
        return (self.observe(self.pick(linear, *[self.stepped(linear)] * 2).to("i64")),)

    def assign(self, scope):
        place = self.place(scope)
        value = self.value(scope, min(place.level, self.any_level()))
        if self.chance(0.5):
            value = arithmetic(place, self.pick("+", "-"), value, self.pick(*WIDE))
        return (f"{place} = {value};",)

    def aggregate(self, scope):
        name, type, level = next(self.names), self.pick(*TYPES), self.any_level()
        if self.chance(0.4):
            views = [("i32", "words[@ % 2]"), ("u16", "halves[1]"), ("i8", "bytes[@ % 8]")]
            parts = [cells(it, f"{name}.{part}", level=level)[0] for it, part in views]
            return f"Pieces {name}{{{self.value(scope, level).to('u64')}}};", *parts
        items = ", ".join(self.value(scope, level, 0).to(type).text for _ in range(3))
        size = self.pick(3, 4, 9)
        parts = cells(type, f"{name}[@ % {size}]", f"{name}[1]", level=level)
        return f"{type} {name}[{size}] = {{{items}}};", *parts

    def alias(self, scope):
        name, first = next(self.names), self.place(scope, level=THREAD)
        second = self.place(scope, first.type, THREAD)
        either = f"{self.condition(scope, self.any_level())} ? &{first} : &{second}"
        pointer = (f"{first.type}* {name} = {either};", f"(*{name})")
        text, use = self.pick(pointer, (f"{first.type}& {name} = {first};", name))
        may_be_shared = first.may_be_shared or second.may_be_shared
        return text, *cells(first.type, use, may_be_shared=may_be_shared)

    def vector(self, scope):
        name, x, y = next(self.names), self.value(scope, depth=1), self.value(scope, depth=1)
        quad = f"((int4*)({self.pick('a', 'b')} + kQuads))[g]"
        pair = f"((float2*)({self.pick('a', 'b')} + kQuads))[2 * g + {self.pick(0, 1)}]"
        return self.pick(
            (f"{quad} = make_int4({x}, u, {y}, g);",),
            (f"{pair} = make_float2({x} & 255, {y} & 255);",),
            (f"int4 {name} = {quad};", *cells("i32", f"{name}.y", f"{name}.w")),
            (f"float2 {name} = {pair};", Value(f"__float_as_int({name}.y)", "i32")),
        )

    def fields(self, scope):
        """Neighbouring loads and stores, which a vectoriser would like to regroup."""
        order = self.random.sample(range(4), 4)
        names = self.random.sample("ab", 2)
        read, written = ([f"{it}[kQuads + 4 * g + {at}]" for at in order] for it in names)
        count = self.pick(2, 3, 4)
        return ("\n".join(f"{written[(at + 1) % 4]} = {read[at]} + g;" for at in range(count)),)

    def atomic(self, scope):
        value, at = self.value(scope, self.any_level(), 1), self.value(scope, self.any_level(), 0)
        if self.chance(0.2):
            return self.define(f"atomicAdd(&b[g], {value.to('u32')})", "u32")
        # Each has counters of its own, since they do not commute with each other.
        kinds = [("Add", "u32"), ("Add", "u64"), ("Max", "i32"), ("Min", "u64"), ("Xor", "i32")]
        part, (name, type) = self.pick(*enumerate(kinds))
        counter = f"({type}*)(a + kCounters + {8 * part}) + ({at} & 3)"
        return (f"atomic{name}({counter}, {value.to(type)});",)

    def elect(self, scope):
        """One thread reaches its own cell by an address that all threads agree on."""
        name, own, other = next(self.names), "a[g]", "b"
        rank, count = "g", "total"
        if self.style != "flat" and not scope.is_s_published and self.chance(0.5):
            rank, count, own, other = "t", "size", "s[t]", "s"
        type = self.shared_type if other == "s" else "u32"
        cell = cells(type, f"{other}[{name}]", may_be_shared=other == "s")
        store = f"{own} += (u64){self.value(scope, depth=0)};\n"
        is_chosen = self.pick(
            f"{rank} == {name}", f"{name} == {rank}", f"({rank} ^ {name}) * (in[g] | 1u) == 0"
        )
        return (
            f"const i32 {name} = {self.value(scope, BLOCK, 0).to('u32')} % {count};\n"
            f"{self.pick(store, '')}if ({is_chosen}) {{\n"
            f"{self.pick(store, store, '')}{self.observe(cell[0])}\n"
            f"{self.block(scope.under(THREAD).plus(*cell * 2), 1)}\n}}\n{own} ^= 5;",
        )

    # Control flow

    def branch(self, scope):
        level = self.any_level()
        test, inner = self.condition(scope, level), scope.under(level)
        body = self.block(inner)
        otherwise = f" else {self.braced(inner)}" if self.chance(0.5) else ""
        if self.chance(0.5):
            return (f"if ({test}) {{\n{body}\n}}{otherwise}",)
        # The threads come back with different bases, or strides.
        before, merged = self.define(self.linear(scope, self.any_level()), self.pick(*WIDE))
        moved = arithmetic(merged, "+", self.linear(scope, self.pick(BLOCK, level)), merged.type)
        return f"{before}\nif ({test}) {{\n{merged} = {moved};\n{body}\n}}{otherwise}", merged

    def jump(self, scope):
        if scope.jumps and self.chance(0.8):
            level = WARP if scope.level == LANES else scope.level
            return (f"if ({self.condition(scope, level)}) {self.pick(*scope.jumps)}",)
        if scope.is_in_function:
            return None
        # Most threads should go on.
        rare = f"{self.condition(scope, self.any_level(), 0)} && {self.condition(scope, depth=0)}"
        return (f"if ({self.pick(rare, rare, 'g >= n')}) {{ {RETURN} }}",)

    def switch(self, scope):
        level = self.any_level()
        inner = scope.under(level).jumping("break;")
        labels = self.random.sample(["case 0", "case 1", "case 2", "case -1", "default"], 3)
        cases = [f"{it}: {self.braced(inner, 1)}{self.pick('', ' break;')}" for it in labels]
        on = self.value(scope, level, 1).to("i32")
        return ("\n".join([f"switch ({on} % 4) {{", *cases, "}"]),)

    def goto(self, scope):
        level, label = self.any_level(), next(self.names)
        inner = scope.under(level)
        if self.chance(0.6):
            return (f"{self.braced(inner.jumping(f'goto {label};'), 3)}\n{label}:;",)
        # A loop with two ways in.
        middle, turns = next(self.names), next(self.names)
        return (
            f"i32 {turns} = {self.value(scope, level, 0)} & 3;\n"
            f"if ({self.condition(scope, level)}) goto {middle};\n"
            f"{label}: {self.braced(inner, 1)}\n{middle}: {self.braced(inner, 1)}\n"
            f"if (--{turns} > 0) goto {label};",
        )

    def loop_body(self, scope, head, level, step="", *values):
        """Two variables may change places at each turn. They outlive the loop."""
        before, carried = [], []
        if self.chance(0.3):
            type = self.pick(*WIDE)
            starts = [self.linear(scope, self.any_level()) for _ in range(2)]
            before, carried = zip(*(self.define(it, type) for it in starts), strict=True)
            step += f", exchange({carried[0]}, {carried[1]})"
        body = self.braced(
            scope.under(level).plus(*carried, *values).jumping("break;", "continue;")
        )
        return "\n".join([*before, f"for ({head}; {step}) {body}"]), *carried

    def loop(self, scope):
        i, level, type = next(self.names), self.any_level(), self.pick(*TYPES)
        x, y = (self.value(scope, self.pick(BLOCK, level), 0) for _ in range(2))
        head, step = self.pick(
            (f"{type} {i} = 0; {i} < {self.pick(2, 3)}", f"++{i}"),
            (f"{type} {i} = {x} & 3; {i} <= ({y} & 7)", f"{i} += {self.pick(1, 2)}"),
            (f"{type} {i} = {x} & 3; {i} != 0", f"--{i}"),
            (f"{type} {i} = 4; {i} > 0", f"{i} /= 2"),
            (f"{type} {i} = 0; {i} < 4 && {self.condition(scope, level)}", f"++{i}"),
        )
        return self.loop_body(scope, head, level, step, Value(i, type, level, (0, 9)))

    def strided_loop(self, scope):
        i, type = next(self.names), self.pick(*WIDE)
        ways = [("g", "n", "total", "")]
        if self.style != "flat":
            ways += [("t", "n % (3 * size)", "size", "kBlockRows + 3 * size * block + ")]
            ways += [
                ("lane", "n % 97", "32", "kWarpRows + (block * (size / 32 + 1) + t / 32) * 96 + ")
            ]
        start, end, stride, row = self.pick(*ways)
        head, step = f"; {i} < {end}", f"{i} += {stride}"
        if type[0] == "i" and self.chance(0.2):
            start, head, step = f"{start} + 2 * {stride}", f"; {i} >= {end} / 2", f"{i} -= {stride}"
        counter = Value(i, type, THREAD, (0, 8191))
        own = cells("u32", f"a[{row}{i}]", f"b[{row}{i}]")
        text, *carried = self.loop_body(scope, head, THREAD, step, counter, *inputs(i), *own)
        if self.chance(0.7):
            first = self.record(f"{own[0]} += in[{i}] ^ {self.value(scope, depth=0).to('u32')};")
            text = text.replace("{\n", f"{{\n{first}\n", 1)
        return f"{type} {i} = {start};\n{text}", *carried, Value(i, type)

    def call(self, scope):
        name, x, type = next(self.names), next(self.names), self.pick(*TYPES)
        argument, place = self.value(scope, depth=1).to(type), self.place(scope, level=THREAD)
        inner = replace(scope, jumps=(f"return {x};",), is_in_function=True)
        kind = self.pick("lambda", "function", "functor")
        if kind != "lambda":
            published = tuple(it for it in scope.values if it.may_be_shared and not it.is_writable)
            shared = published if scope.is_s_published else self.own_shared()
            inner = replace(inner, values=(*self.common, *shared, replace(place, text="r")))
            inner = inner if scope.mask == Scope.mask else replace(inner, mask="mask")
        inner = inner.plus(*cells(type, x))
        body = f"{self.block(inner, 2)}\nreturn {self.value(inner, depth=1)};"
        if kind == "lambda":
            before = f"auto {name} = [&]({type} {x}) -> {type} {{\n{body}\n}};\n"
            use = self.pick(f"{name}({argument})", f"call({name}, {argument})")
        else:
            rest = f"PARAMETERS, {self.shared_type}* s, u32 mask, u32& h, {place.type}& r"
            before, arguments = "", f"ARGUMENTS, s, {scope.mask}, h, {place}"
            head = f"{self.pick('', '__noinline__ ')}__device__ {type}"
            body = f"{{\n{self.ranks}\n{body}\n}}"
            function = f"{head} {name}({type} {x}, {rest}) {body}"
            use = f"{name}({argument}, {arguments})"
            if kind == "functor":
                function = f"struct {name} {{\n{type} {x};\n{head} operator()({rest}) {body}\n}};"
                use = f"call({name}{{{argument}}}, {arguments})"
            self.functions.append(self.record(function))
        text, result = self.define(use, type)
        return before + text + (f"\n{result} ^= {use};" if self.chance(0.3) else ""), result

    # Waits. In their forms, # stands for a value, ? for a condition and $ for a lane or distance.

    def shuffle(self, mask):
        name = self.pick("", "_up", "_down", "_xor")
        type, width = (
            self.pick(*WIDE),
            self.pick("", "", "", ", 16", ", 4", ", 1", ", 2 << (u & 3)"),
        )
        moved = self.pick(*[f"{type}(#)"] * 4, "float(# & 1023)", "double(# & 1023)")
        return f"{type}(__shfl{name}_sync({mask}, {moved}, ${width}))", type

    def any_wait(self, scope):
        """A form, and the type and level of its result."""
        mask, level = scope.mask, WARP if scope.level <= WARP else THREAD
        if scope.level == BLOCK and self.chance(0.4):
            vote = f"__syncthreads_{self.pick('count', 'and', 'or')}(?)"
            return self.pick(vote, "(__syncthreads(), #)"), "i32", THREAD
        if self.chance(0.55):
            return *self.shuffle(mask), THREAD
        type, bitwise = self.pick("i32", "u32"), self.pick("and", "or", "xor")
        return self.pick(
            (f"__{self.pick('ballot', 'ballot', 'any', 'all')}_sync({mask}, ?)", "u32", level),
            (
                f"__reduce_{self.pick('add', 'min', 'max')}_sync({mask}, {type}(# % 9999))",
                type,
                level,
            ),
            (f"__reduce_{bitwise}_sync({mask}, u32(#))", "u32", level),
            (f"__match_any_sync({mask}, {self.pick(*WIDE)}(#))", "u32", THREAD),
            (f"match_all({mask}, # & 8)", "u32", level),
            (f"(__syncwarp({mask}), #)", "i32", THREAD),
        )

    def fill(self, scope, form):
        level = self.any_level()
        lane = self.pick(0, 1, 3, 16, 31, f"{self.value(scope, level, 0)} & 31")
        parts = {"#": self.value(scope, self.pick(level, THREAD), 1), "$": lane}
        parts["?"] = self.condition(scope, level)
        return "".join(str(parts.get(letter, letter)) for letter in form)

    def wait(self, scope):
        if self.style == "loose":
            form, type = self.loose_wait
            return self.define(self.fill(scope, form.replace("count(#)", "count(?)")), type)
        if scope.level == THREAD:
            return None
        form, type, level = self.any_wait(scope)
        level = BLOCK if form.startswith("__syncthreads_") else level
        return self.define(self.fill(scope, form), type, level)

    def paired(self, scope):
        """The two branches meet, each at a wait of its own."""
        if scope.level == THREAD:
            return None
        form, type, _ = self.any_wait(scope)
        text, result = self.define(0, type)
        inner = scope.under(THREAD)
        first, second = (
            f"{{\n{self.braced(inner, 1)}\n{result} = {self.fill(scope, form)};\n"
            f"{self.observe(self.value(scope.plus(result), depth=0))}\n}}"
            for _ in range(2)
        )
        return f"{text}\nif ({self.condition(scope)}) {first} else {second}", result

    def partition(self, scope):
        if scope.level == THREAD:
            return None
        name, test = next(self.names), self.condition(scope)
        inner = scope.among(name)
        if scope.level <= WARP and self.chance(0.25):
            count = self.pick(1, 8, 16, 21)
            return (f"if (lane < {count}) {self.braced(scope.among(hex(2**count - 1)))}",)
        if self.chance(0.3):
            label = f"i32({self.value(scope, depth=0)} & 3)"
            return (f"u32 {name} = __match_any_sync({scope.mask}, {label});\n{self.braced(inner)}",)
        text = (
            f"u32 {name} = __ballot_sync({scope.mask}, {test});\nif ({test}) {self.braced(inner)}"
        )
        others = (
            f" else {self.braced(scope.among(f'({scope.mask} & ~{name})'))}"
            if self.chance(0.5)
            else ""
        )
        return (text + others,)

    def voting_loop(self, scope):
        if scope.level == THREAD:
            return None
        i, mask, stays = next(self.names), next(self.names), next(self.names)
        counter = Value(i, "i32", scope.level if scope.level <= WARP else THREAD, (0, 4))
        test = f"{i} < ({self.value(scope, depth=0)} & 3)"
        if self.chance(0.5):
            vote = "__syncthreads_or(" if scope.level == BLOCK else f"__any_sync({scope.mask}, "
            inner = scope.plus(counter).jumping("break;", "continue;")
            return (f"for (i32 {i} = 0; {vote}{test}); ++{i}) {self.braced(inner)}",)
        # Lanes leave one by one, and the mask with them.
        return (
            f"u32 {mask} = {scope.mask};\nfor (i32 {i} = 0;; ++{i}) {{\nbool {stays} = {test};\n"
            f"{mask} = __ballot_sync({mask}, {stays});\nif (!{stays}) break;\n"
            f"{self.block(scope.plus(counter).among(mask))}\n}}",
        )

    def publish(self, scope):
        """Between two barriers, threads read each other's cells of s, or add to them."""
        if scope.level > WARP or scope.is_s_published:
            return None
        type, wait, level = self.shared_type, "__syncthreads();", BLOCK
        indices = ["size - 1 - t", "(t + 1) % size", "max(t - 3, 0)", "t / 2"]
        anywhere = "@ % size"
        if scope.level == WARP or self.chance(0.2):
            wait, level, indices = "__syncwarp();", WARP, ["min(t ^ 1, size - 1)", "t & ~31"]
            anywhere = "min(t / 32 * 32 + i32(@ % 32), size - 1)"
        cell = Value(f"s[{anywhere}]", type, level, may_be_shared=True)
        others = (cell, replace(cell, text=f"s[{self.pick(*indices)}]", level=THREAD))
        private = tuple(it for it in scope.values if not it.may_be_shared)
        inner = replace(scope, values=private, jumps=(), is_s_published=True)
        first = self.record(f"s[t] = {self.value(scope, depth=1)};")
        if type in ("i32", "u32", "u64") and self.chance(0.3):
            target, added = self.choose(inner, others), self.value(inner, depth=1).to(type)
            body = f"atomic{self.pick('Max', 'Xor')}(&{target}, {added});"
        else:
            read = self.observe(self.choose(inner, others, self.any_level()))
            body = f"{read}\n{self.braced(inner.plus(*others))}"
        return (f"{first}\n{wait}\n{body}\n{wait}\n{self.observe(self.own_shared()[0])}",)

    def tree(self, scope):
        if scope.level != BLOCK or scope.is_s_published:
            return None
        i = next(self.names)
        text, result = self.define("s[0]", self.shared_type, BLOCK)
        return (
            f"__syncthreads();\nfor (i32 {i} = size / 2; {i} > 0; {i} >>= 1) {{\n"
            f"if (t < {i}) s[t] = u64(s[t]) + s[t + {i}];\n__syncthreads();\n}}\n"
            f"{text}\n__syncthreads();",
            result,
        )

    def tile(self, scope):
        if scope.level > WARP:
            return None
        name, size, type = next(self.names), self.pick(32, 32, 16, 8, 2), self.pick("u32", "u64")
        operation = f"cg::{self.pick('plus', 'plus', 'greater', 'less', 'bit_xor')}<{type}>()"
        form = self.pick(
            *[f"cg::reduce({name}, {type}(#), {operation})"] * 2,
            f"cg::{self.pick('in', 'ex')}clusive_scan({name}, {type}(#))",
            f"{name}.shfl{self.pick('', '_up', '_down', '_xor')}({type}(#), ($) % {size})",
            f"{name}.{self.pick('ballot', 'any', 'all')}(?) + {name}.thread_rank()",
        )
        text, result = self.define(0, type)
        some = self.pick("", f"if ({name}.meta_group_rank() % 3 != 1) ")
        return (
            f"auto {name} = cg::tiled_partition<{size}>(cg::this_thread_block());\n"
            f"{text}\n{some}{result} = {self.fill(scope, form)};",
            result,
        )

    def coalesce(self, scope):
        """The total is the same whichever lanes happen to be together."""
        mask, sum = next(self.names), next(self.names)
        return (
            f"u32 {mask} = __activemask();\n"
            f"u32 {sum} = __reduce_add_sync({mask}, {self.value(scope, depth=0).to('u32')});\n"
            f"if (lane == __ffs({mask}) - 1) atomicAdd(a + kCounters, {sum});",
        )
