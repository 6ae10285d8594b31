"""Triton's language, compiled. test_random_triton.py covers mixtures of the common operations."""

import inspect
import re

import pytest
import torch
import triton
import triton.language as tl
from torch.testing import assert_close
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor

from support import write
from uncuda._libraries.triton import launching

NEW = hasattr(tl, "atomic_poll")


@pytest.fixture(autouse=True)
def compiled(sim, monkeypatch):
    monkeypatch.setattr(launching, "_fall_back", lambda name, why, _: pytest.fail(f"{name}: {why}"))
    torch.manual_seed(0)


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(shape, dtype=dtype, device="cuda")


@triton.jit
def square(ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


@triton.jit
def unary(x, out, F: tl.constexpr, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(out + at, F(tl.load(x + at)))


@triton.jit
def same(x):
    return x


@triton.jit
def exp(x):
    return tl.exp(x)


@triton.jit
def exp2(x):
    return tl.exp2(x)


@triton.jit
def truncated(x):
    return x.to(tl.bfloat16, fp_downcast_rounding="rtz")


def applied(function, x, dtype=None):
    x, out = x.cuda(), zeros(len(x), dtype=dtype or x.dtype)
    unary[(len(x) // 8,)](x, out, function, 8)
    return out.cpu()


@pytest.mark.parametrize(("ours", "exact"), [(exp, torch.exp), (exp2, torch.exp2)])
def test_exponentials_are_within_two_units_everywhere(ours, exact):
    inf = float("inf")
    edges = torch.tensor([-inf, inf, float("nan"), 0, -1e30, 1e30, 88.72, 127.99])
    x = torch.cat([edges, torch.linspace(-160, 140, 2**16)])
    wanted = exact(x.double()).float()
    assert_close(applied(ours, x), wanted, rtol=2.4e-7, atol=2e-45, equal_nan=True)


@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2]
)
def test_narrow_floats_round_to_nearest_and_widen_exactly(dtype):
    x = torch.randn(1024) * torch.logspace(-9, 2, 1024)
    narrow = applied(same, x, dtype)
    assert torch.equal(narrow.float(), x.to(dtype).float())
    assert torch.equal(applied(same, narrow, torch.float32), narrow.float())


def test_conversions_saturate_or_truncate_as_on_a_gpu():
    x = torch.tensor([1e20, -1e20, float("nan"), -1.999, 1.999, 500, 0, 3])
    assert applied(same, x, torch.int32).tolist() == [2**31 - 1, -(2**31), 0, -1, 1, 500, 0, 3]
    assert applied(same, x, torch.float8_e4m3fn)[[0, 1, 5]].tolist() == [448, -448, 448]
    odd = torch.full((8,), 2**24 + 2**16 + 1, dtype=torch.int32)
    assert applied(same, odd, torch.bfloat16)[0] == 2**24 + 2**17
    assert applied(truncated, x)[3:5].tolist() == [-1.9921875, 1.9921875]


def test_masked_elements_may_divide_by_zero():
    @triton.jit
    def divide(x, by):
        at = tl.arange(0, 4)
        divisor = tl.load(by + at, at < 2)
        tl.store(x + at, tl.load(x + at) // divisor + tl.load(x + at) % divisor, at < 2)

    x = torch.tensor([-7, -(2**31), 5, 5], dtype=torch.int32, device="cuda")
    divide[(1,)](x, torch.tensor([2, -1], dtype=torch.int32, device="cuda"))
    assert x.tolist() == [-4, -(2**31), 5, 5]


@pytest.mark.parametrize("large", [2**31 - 3, -(2**31), 2**63 - 3, -(2**63)])
def test_masks_and_addresses_keep_their_meaning_where_integers_wrap(large):
    @triton.jit
    def mark(out, large, one):
        at = tl.arange(0, 8)
        masks = (
            at * large >= 0,
            at + large >= 0,
            at - 4 < large,
            (large + at).to(tl.int64) + one > 0,
        )
        for row in tl.static_range(4):
            tl.store(out + 16 * row + at, 1, masks[row])
            tl.store(out + 16 * row + 8 + at, masks[row])
        tl.store(out + 64 + (at + large + 5 + one - (large + 6)), at)

    mark[(1,)](out := zeros(9, 8), large, 1)
    assert torch.equal(out[0:8:2], out[1::2]) and out[:8].any()
    assert out[8].tolist() == list(range(8))


def test_arguments_keep_their_types():
    @triton.jit
    def keep(out, whole, flag, pair, half: tl.bfloat16, double: tl.float64, nothing):
        tl.static_assert(nothing is None)
        tl.store(out + tl.arange(0, 2), tl.join(whole.to(tl.float64), double))
        tl.store(out + 2, tl.where(flag, tl.load(pair[0]) * pair[1][1] + pair[1][0], 0) + half)

    out = zeros(3, dtype=torch.float64)
    keep[(1,)](out, 2**63 + 2**11, True, (zeros(1) + 2, (1, -3)), 0.5, 0.1, None)
    assert out.tolist() == [2**63 + 2**11, 0.1, -4.5]


@triton.jit
def compose(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_combining_function_gets_its_operands_in_order(axis, reverse):
    @triton.jit
    def recur(a, b, out, last, AXIS: tl.constexpr, REVERSE: tl.constexpr):
        pair = tl.load(a + square(8, 8)), tl.load(b + square(8, 8))
        tl.store(out + square(8, 8), tl.associative_scan(pair, AXIS, compose, REVERSE)[1])
        tl.store(last + tl.arange(0, 8), tl.reduce(pair, AXIS, compose)[1])

    def states(order):
        state, found = 0, {}
        for at in order:
            found[at] = state = state * a.select(axis, at) + b.select(axis, at)
        return torch.stack([found[at] for at in range(8)], axis)

    a, b = torch.randint(-3, 4, (2, 8, 8), device="cuda")
    out, last = torch.empty_like(a), torch.empty_like(a[0])
    recur[(1,)](a, b, out, last, axis, reverse)
    assert torch.equal(out, states(range(8)[:: -1 if reverse else 1]))
    assert torch.equal(last, states(range(8)).select(axis, 7))


def test_elements_may_be_sorted_gathered_and_counted():
    @triton.jit
    def arrange(x, order, out):
        at, values = square(4, 8), tl.load(x + square(4, 8))
        tl.store(out + at, tl.sort(values))
        tl.store(out + 32 + at, tl.gather(values, tl.load(order + at), 1))
        even, odd = tl.split(tl.reshape(values, (4, 4, 2)))
        tl.store(out + 64 + at, tl.interleave(odd, even))
        tl.store(out + 96 + tl.arange(0, 32), tl.histogram(tl.reshape(values, (32,)), 32))

    x = torch.randint(32, (4, 8), dtype=torch.int32, device="cuda")
    order, out = torch.randint(8, (4, 8), device="cuda"), zeros(4, 4, 8, dtype=torch.int32)
    arrange[(1,)](x, order, out)
    counts = x.flatten().bincount(minlength=32).int().view(4, 8)
    swapped = x.view(4, 4, 2).flip(2).view(4, 8)
    assert torch.equal(out, torch.stack([x.sort().values, x.gather(1, order), swapped, counts]))


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.float16, torch.bfloat16, torch.float8_e5m2, torch.int8]
)
def test_products_of_each_type(dtype):
    @triton.jit
    def product(a, b, out):
        at = tl.arange(0, 2)[:, None, None] * 1024 + square(32, 32)[None]
        right = tl.load(b + at).permute(0, 2, 1)
        tl.store(out + at, tl.dot(tl.load(a + at), right, out_dtype=out.dtype.element_ty))

    a, b = torch.randint(-4, 5, (2, 2, 32, 32), device="cuda").to(dtype)
    wide = {torch.float64: dtype, torch.int8: torch.int32}.get(dtype, torch.float32)
    product[(1,)](a, b, out := zeros(2, 32, 32, dtype=wide))
    assert torch.equal(out.double(), a.double() @ b.double().mT)


def test_a_product_may_have_four_bits_and_scales():
    @triton.jit
    def product(a, a_scale, b, b_scale, out):
        left, right = tl.load(a + square(32, 32)), tl.load(b + square(64, 32))
        scales = tl.load(a_scale + square(32, 2)), tl.load(b_scale + square(32, 2))
        result = tl.dot_scaled(left, scales[0], "e2m1", right, scales[1], "e4m3")
        tl.store(out + square(32, 32), result)

    a = torch.randint(256, (32, 32), dtype=torch.uint8, device="cuda")
    b = torch.randint(-4, 5, (64, 32), device="cuda").to(torch.float8_e4m3fn)
    scales = torch.randint(125, 130, (2, 32, 2), dtype=torch.uint8, device="cuda")
    product[(1,)](a, scales[0], b, scales[1], out := zeros(32, 32))
    sizes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device="cuda")
    left = torch.cat([sizes, -sizes])[torch.stack([a & 15, a >> 4], 2).long()].view(32, 64)
    factors = torch.exp2(scales - 127.0).repeat_interleave(32, 2)
    assert torch.equal(out, (left * factors[0]) @ (b.float() * factors[1].T))


@triton.jit
def double_by_descriptor(source, out, rows, columns):
    to = tl.make_tensor_descriptor(out, (rows, columns), (columns, 1), (8, 16))
    corner = tl.program_id(0) * 8, tl.program_id(1) * 16
    to.store(corner, source.load(corner) * 2)


def test_descriptors_keep_to_their_tensors():
    x, out = torch.randn(10, 20, device="cuda"), zeros(11, 20)
    double_by_descriptor[(2, 2)](TensorDescriptor.from_tensor(x, [8, 16]), out, 10, 20)
    assert torch.equal(out[:10], 2 * x) and not out[10].any()


@pytest.mark.skipif(NEW, reason="Triton 3.9 has no block pointers")
def test_block_pointers_advance_and_pad():
    @triton.jit
    def sum_rows(x, out, rows, columns):
        block = tl.make_block_ptr(x, (rows, columns), (columns, 1), (0, 0), (8, 4), (1, 0))
        total = tl.zeros((8,), tl.float32)
        for _ in range(0, columns, 4):
            total += tl.sum(tl.load(block, boundary_check=(0, 1), padding_option="zero"), 1)
            block = tl.advance(block, (0, 4))
        tl.store(out + tl.arange(0, 8), total)

    x = torch.randn(6, 10, device="cuda")
    sum_rows[(1,)](x, out := zeros(8), 6, 10)
    assert_close(out, torch.cat([x.sum(1), zeros(2)]))


@triton.jit(noinline=True)
def collatz(x):
    if x % 2 == 0:
        return x // 2
    return 3 * x + 1


def test_functions_may_return_early():
    @triton.jit
    def count_steps(out):
        x = tl.program_id(0)
        if x == 0:
            return
        steps = tl.zeros((2,), tl.int32)
        while x != 1:
            x, steps = collatz(x), steps + 1
        tl.store(out + 2 * tl.program_id(0) + tl.arange(0, 2), steps)

    count_steps[(8,)](out := zeros(8, 2, dtype=torch.int32) - 1)
    assert out[:, 1].tolist() == [-1, 0, 1, 7, 2, 5, 8, 16]


@triton.jit(noinline=True)
def is_taken(turn, own):
    return tl.atomic_cas(turn, own, -1) == own


def test_a_program_may_wait_for_a_later_one():
    @triton.jit
    def count_down(turn, order):
        waits = True
        while waits:
            if is_taken(turn, tl.program_id(0)):
                tl.store(order + tl.atomic_add(turn + 1, 1), tl.program_id(0))
                tl.atomic_xchg(turn, tl.program_id(0) - 1)
                waits = False

    turn = torch.tensor([5, 0], dtype=torch.int32, device="cuda")
    count_down[(6,)](turn, order := zeros(6))
    assert order.tolist() == [5, 4, 3, 2, 1, 0]


@pytest.mark.skipif(not NEW, reason="needs Triton 3.9")
def test_a_flag_may_be_polled():
    @triton.jit
    def hand_over(flag, out):
        if tl.program_id(0) == 1:
            tl.atomic_store(flag, 7)
        else:
            tl.store(out, tl.atomic_poll(flag, 7))
            tl.store(out + 1, tl.atomic_poll(flag, 8, timeout_ns=1000))
            tl.store(out + 2, tl.atomic_load(flag))

    hand_over[(2,)](zeros(1, dtype=torch.int32), out := zeros(3))
    assert out.tolist() == [1, 0, 7]


def test_random_numbers_are_the_interpreters(monkeypatch):
    @triton.jit
    def draw(out, seed):
        at = tl.arange(0, 64)
        tl.store(out + at, tl.rand(seed, at))
        tl.store(out + 64 + at, tl.randn(seed, at))

    draw[(1,)](ours := zeros(128), 2**40 + 3)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    draw[(1,)](theirs := zeros(128), 2**40 + 3)
    assert_close(ours, theirs)
    assert len(ours.unique()) == 128


def test_ptx_may_pack_and_have_several_results():
    @triton.jit
    def unpack(x, out):
        at = tl.arange(0, 8)
        text: tl.constexpr = """{ .reg .pred p; mov.b32 {$0, $1}, $4; add.u32 $2, $4, 0x10001;
            setp.eq.u32 p, $4, 0x10000; mov.u32 $3, $4; @p mov.u32 $3, 0x90009; }"""
        a, b, c = tl.inline_asm_elementwise(
            text, "=h,=h,=r,=r,r", [tl.load(x + at)], (tl.int32, tl.int16, tl.int16), True, 2
        )
        tl.store(out + at, a + 10 * b + 100 * c)

    unpack[(1,)](torch.arange(8, dtype=torch.int16, device="cuda"), out := zeros(8))
    assert out.tolist() == [910, 921, 232, 343, 454, 565, 676, 787]


def test_every_function_of_libdevice_compiles(tmp_path, monkeypatch):
    """Its calls are read from Triton's table of signatures."""
    from triton.language.extra.cuda import libdevice as table

    lines = []
    for function in inspect.getsource(table).split("\ndef ")[1:]:
        name = function.partition("(")[0]
        for types in re.findall(r"\(((?:core\.dtype\(\"\w+\"\),?\s*)+)\):", function):
            kinds = [kind.replace("fp", "float") for kind in re.findall(r'"(\w+)"', types)]
            call = f"libdevice.{name}({', '.join(f'x.to(tl.{kind})' for kind in kinds)})"
            lines.append(f"    tl.store(out + {len(lines)}, {call}.to(tl.float64))  # {name}")
    head = "import triton, triton.language as tl\nfrom triton.language.extra import libdevice\n"
    head += "@triton.jit\ndef every(out, x):\n"
    write(tmp_path / "every_function.py", head + "\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    out = zeros(len(lines), dtype=torch.float64)
    __import__("every_function").every[(1,)](out, 0.75)
    checked = 0
    for line, value in zip(lines, out.cpu(), strict=True):
        reference = getattr(torch, line.rpartition(" ")[2].removeprefix("fast_"), None)
        if reference and line.count("x.to(") == line.count("x.to(tl.float") == 1:
            wanted = reference(torch.tensor(0.75)).double()
            assert_close(value, wanted, rtol=1e-6, atol=0, equal_nan=True, msg=line)
            checked += 1
    assert len(lines) > 250 and checked > 50


def test_libdevice_serves_whole_tensors():
    @triton.jit
    def bessel(x):
        return libdevice.j0(x) + libdevice.tanh(x)

    x = torch.randn(64)
    assert_close(applied(bessel, x), torch.special.bessel_j0(x) + x.tanh())


def test_an_assertion_names_its_line():
    @triton.jit(debug=True)
    def check(x):
        tl.device_assert(tl.load(x + tl.arange(0, 4)) < 3, "too large")

    check[(1,)](zeros(4))
    line = inspect.currentframe().f_lineno - 3
    with pytest.raises(RuntimeError, match=rf"language.py:{line}: check: .*`too large` failed"):
        check[(1,)](torch.arange(4.0, device="cuda"))


def test_printing_gives_a_line_for_each_element(capfd):
    @triton.jit
    def tell(x):
        tl.device_print(" %s")
        tl.device_print("x", tl.load(x + square(1, 2)), -tl.num_programs(0))
        tl.device_print("bits", tl.load(x), hex=True)

    tell[(1,)](torch.tensor([1, 2.5], dtype=torch.float16, device="cuda"))
    assert capfd.readouterr().out.splitlines() == [
        "pid (0, 0, 0) %s",
        "pid (0, 0, 0) idx (0, 0) x: (operand 0) 1.000000",
        "pid (0, 0, 0) idx (0, 1) x: (operand 0) 2.500000",
        "pid (0, 0, 0) idx () x: (operand 1) -1",
        "pid (0, 0, 0) idx () bits: 0x3c00",
    ]
