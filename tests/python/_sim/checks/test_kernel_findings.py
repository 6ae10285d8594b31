import contextlib
import re

import pytest
import torch

from support import ROOT
from uncuda._build import clang

SOURCE = (ROOT / "tests/kernels/findings.cu").read_text()


def marks_by_kernel():
    marks, name = {}, None
    for number, line in enumerate(SOURCE.splitlines(), 1):
        name = match[1] if (match := re.match(r"KERNEL\((\w+)\)", line)) else name
        if kind := line.strip().partition("  // ")[2]:
            marks.setdefault(name, (kind, []))[1].append(number)
    return marks


MARKS = marks_by_kernel()


@pytest.fixture
def launch(findings):
    if isinstance(reason := clang.search(), str):
        pytest.skip(reason)
    import cupy

    module = cupy.RawModule(code=SOURCE)

    def launch(name, mended=True, x=None, y=None):
        x, y = (torch.ones(128, device="cuda") if it is None else it for it in (x, y))
        pointers = [it if isinstance(it, int) else it.data_ptr() for it in (x, y)]
        module.get_function(name)((2,), (64,), (*pointers, cupy.int32(mended)))
        return y

    return launch


@pytest.mark.parametrize("name", MARKS)
def test_the_fault_is_found_with_its_lines_and_its_twin_is_clean(findings, launch, name):
    kind, lines = MARKS[name]
    launch(name, True).cpu()
    assert findings() == ""
    # A misaligned address ends the launch, as on a GPU.
    with pytest.raises(RuntimeError) if kind == "misaligned" else contextlib.nullcontext():
        launch(name, False).cpu()
    found = findings()
    assert set(re.findall(r"^([a-z-]+): in the kernel (\w+)", found, re.MULTILINE)) == {
        (kind, name)
    }
    assert set(map(int, re.findall(r"bytes?.*, at .*:(\d+)", found))) == set(lines)
    assert f"It was launched at {__file__}:" in found


def test_harmless_ways_are_let_through(findings, launch):
    assert launch("harmless", y=torch.zeros(128, dtype=torch.int32, device="cuda"))[0] == 96
    assert launch("harmless_in_shared_memory").tolist() == [1] * 128
    assert findings() == ""


def test_an_overrun_of_one_byte_is_found(findings, launch):
    launch("doubles", x=torch.ones(511, dtype=torch.uint8, device="cuda"))
    assert "ends 1 byte after its tensor or allocation, which has 511" in findings()


def test_a_pointer_that_outlives_its_tensor_is_found(findings, launch):
    launch("doubles", x=torch.ones(128, device="cuda").data_ptr())
    assert findings().startswith("use-after-free: ")


def test_a_kernel_that_reads_an_empty_tensor_is_found(findings, launch):
    launch("doubles", y=torch.empty(128, device="cuda")).sum()
    assert findings() == ""
    copied = launch("copies", x=torch.empty(128, device="cuda"))
    assert findings() == ""
    launch("doubles", x=copied)
    assert findings().startswith("unwritten: ")


def test_a_kernel_in_the_wrong_stream_is_found(findings, launch):
    # CuPy's current stream is its own, and here the default one.
    with torch.cuda.stream(torch.cuda.Stream()):
        x, y = torch.ones(2, 128, device="cuda")
        launch("doubles", x=x, y=y)
    assert "Then doubles reads in the default stream of cuda:0" in findings()


@pytest.fixture
def triton_kernels(findings):
    triton = pytest.importorskip("triton")
    import triton.language as tl

    @triton.jit
    def add_one(x, y, count, step):
        at = tl.program_id(0) * step + tl.arange(0, 64)
        tl.store(y + at, tl.load(x + at, mask=at < count) + tl.program_id(0), mask=at < 100)

    @triton.jit
    def add_under_a_lock(total, lock, locks: tl.constexpr):
        if locks:
            while tl.atomic_cas(lock, 0, 1) == 1:
                pass
        tl.store(total, tl.load(total) + 1)
        if locks:
            tl.atomic_xchg(lock, 0)

    return add_one, add_under_a_lock


@pytest.mark.parametrize(
    ("kind", "make", "count", "step"),
    [
        ("", torch.ones, 100, 64),
        ("out-of-bounds", torch.ones, 101, 64),
        ("global-race", torch.ones, 100, 32),
        ("unwritten", torch.empty, 100, 64),
    ],
)
def test_tritons_accesses_are_checked(findings, triton_kernels, kind, make, count, step):
    x, y = make(100, device="cuda"), torch.empty(100, device="cuda")
    triton_kernels[0][(2,)](x, y, count, step)
    found = findings()
    assert found.partition(":")[0] == kind
    line = triton_kernels[0].fn.__code__.co_firstlineno + 3
    assert not kind or re.search(rf"Program \[\d,0,0\] .*, at {re.escape(__file__)}:{line}", found)


@pytest.mark.parametrize("locks", [True, False])
def test_tritons_atomics_order_its_programs(findings, triton_kernels, locks):
    total, lock = torch.zeros(2, 1, dtype=torch.int32, device="cuda")
    triton_kernels[1][(4,)](total, lock, locks)
    assert total.item() == 4
    assert findings().partition(":")[0] == ("" if locks else "global-race")
