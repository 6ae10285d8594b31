"""Kernels are defined before any activation here; the subprocesses cover the other order."""

import gc
import os
import threading
import weakref

import pytest
import torch
import triton
import triton.language as tl
from torch.fx.experimental.proxy_tensor import make_fx
from triton.language import exp2
from triton.language.extra import libdevice

import uncuda
from support import on_backend, stand_in, succeeded, write
from support import uncuda as command
from uncuda._base import log
from uncuda._torch import values
from uncuda.exceptions import UnsupportedError

FLOATS = [torch.float32, torch.float16, torch.bfloat16]


@pytest.fixture(params=["sim", "cpu"])
def device(request):
    with uncuda.activate(request.param, quiet=True):
        torch.manual_seed(0)
        yield


@pytest.fixture
def interpreted(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")


@pytest.fixture(params=["0", "1"], ids=["compiled", "interpreted"])
def either_way(request, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", request.param)


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@triton.jit
def apply(x, out, scale, F: tl.constexpr):
    at = tl.arange(0, 64)
    tl.store(out + at, F(tl.load(x + at), scale))


@triton.jit
def matmul(a, b, out):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(out + at, tl.dot(tl.load(a + at), tl.load(b + at)))


@triton.jit
def accumulate(x, out):
    at = tl.arange(0, 8)
    tl.atomic_add(out + at % 2, tl.load(x + at), at < 7)


@triton.jit
def count_up(out, n):
    for at in range(n):
        tl.store(out + at, at)


@triton.jit
def through_table(table, also_passed):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 7.0)


@pytest.mark.parametrize("dtype", FLOATS)
def test_outputs_may_alias_inputs(device, either_way, dtype):
    whole = torch.randn(3, 100, device="cuda").to(dtype)
    expected = torch.stack([whole[0], whole[1] + whole[2], whole[2]])
    add[lambda meta: [triton.cdiv(100, meta["BLOCK"])]](whole[1], whole[2], whole[1], 100, BLOCK=32)
    assert torch.equal(whole, expected)


OPERATIONS = {
    "product": (lambda x, s: -x * x - 1.5, lambda x: -x * x - 1.5),
    "select": (lambda x, s: tl.where(x < 0.25, x, 2.0), lambda x: torch.where(x < 0.25, x, 2.0)),
    "mask": (lambda x, s: (x > 0).to(x.dtype), lambda x: x > 0),
    "maximum": (lambda x, s: tl.maximum(x, -x), torch.abs),
    "sum": (lambda x, s: tl.abs(x).sum(0), lambda x: x.abs().sum().expand(64)),
    "min": (lambda x, s: tl.min(x, 0), lambda x: x.min().expand(64)),
    "argmin": (lambda x, s: tl.argmin(x, 0), lambda x: x.argmin().expand(64)),
    "cumsum": (lambda x, s: tl.cumsum(tl.abs(x), 0), lambda x: x.abs().cumsum(0)),
    "sort": (lambda x, s: tl.sort(x), lambda x: x.sort().values),
    "integers": (lambda x, s: (x * 4).to(tl.int32).to(x.dtype), lambda x: (x * 4).int()),
    "fma": (lambda x, s: tl.fma(x, x, x), lambda x: x.float() * x + x),
    "float argument": (lambda x, s: x * s / s, lambda x: x),
    "tanh": (lambda x, s: libdevice.tanh(x.to(tl.float32)), torch.tanh),
    "pow": (lambda x, s: libdevice.pow(x.to(tl.float32), 2.0), torch.square),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", OPERATIONS)
def test_interpreted_operations_match_torch(sim, interpreted, name, dtype):
    in_triton, in_torch = OPERATIONS[name]
    x = torch.randn(64, device="cuda").to(dtype)
    out = torch.empty_like(x)
    apply[(1,)](x, out, 1e6, in_triton)
    torch.testing.assert_close(out, in_torch(x).to(dtype), rtol=5e-3, atol=1e-3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_interpreted_narrowing_rounds_to_nearest(sim, interpreted, dtype):
    x = torch.cat([torch.tensor([1.999, 3.999, -7.99, 0.0]), torch.randn(60)]).cuda()
    out = torch.empty(64, dtype=dtype, device="cuda")
    apply[(1,)](x, out, 0, lambda x, s: x)
    assert torch.equal(out.float(), x.to(dtype).float())


@triton.jit
def spread_one(out, swapped):
    one, at = tl.arange(1, 2), tl.arange(0, 32)
    tl.atomic_add(out + at, one + 2, one > 0)
    tl.atomic_cas(swapped + at, at * 0, tl.broadcast_to(one + 4, 32))


def test_atomics_take_broadcast_operands(device, either_way):
    out, swapped = torch.zeros(2, 32, dtype=torch.int32, device="cuda")
    spread_one[(1,)](out, swapped)
    assert (out.tolist(), swapped.tolist()) == ([3] * 32, [5] * 32)


@pytest.mark.parametrize("dtype", FLOATS)
def test_dot_and_atomics(device, either_way, dtype):
    a, b = torch.randn(2, 16, 16, device="cuda").to(dtype)
    out = torch.empty(16, 16, device="cuda")
    matmul[(1,)](a, b, out)
    torch.testing.assert_close(out, a.float() @ b.float())
    totals = torch.ones(2, dtype=dtype, device="cuda")
    accumulate[(2,)](torch.arange(8, device="cuda").to(dtype), totals)
    assert totals.tolist() == [25, 19]


def test_without_computing_a_kernel_is_skipped():
    with uncuda.activate(no_compute=True):
        x, out = torch.arange(8.0).cuda(), torch.zeros(8).cuda()
        add[(2**30,)](x, x, out, 8, BLOCK=8)
        assert values.is_unknown(out) and out.tolist() == [1] * 8
        assert x.tolist() == list(range(8))


def test_without_computing_a_benchmark_does_not_fill_its_time():
    calls = []
    with uncuda.activate(no_compute=True):
        triton.testing.do_bench(lambda: calls.append(None), 25, rep=500)
    assert 0 < len(calls) < 20


def test_an_argument_may_bound_a_loop(sim, either_way):
    out = torch.zeros(4, device="cuda")
    count_up[(1,)](out, 3)
    assert out.tolist() == [0, 1, 2, 0]


def test_addresses_may_come_from_a_table(device, either_way):
    x = torch.zeros(1, device="cuda")
    through_table[(1,)](torch.tensor([x.data_ptr()], device="cuda"), x)
    assert x.item() == 7


def test_autotuning_runs_the_kernel_once(device):
    configs = [triton.Config({"BLOCK": size}, num_warps=2) for size in (16, 32)]
    tuned = triton.autotune(configs, key=[])(triton.heuristics({"n": lambda a: len(a["x"])})(add))
    x = torch.ones(40, device="cuda")
    tuned[lambda meta: (triton.cdiv(40, meta["BLOCK"]),)](x, x, x)
    assert x.tolist() == [2] * 40 and tuned.best_config is configs[0]


def test_autotuning_passes_over_what_a_kernel_rules_out(sim):
    @triton.autotune([triton.Config({"SIZE": size}) for size in (2, 4, 8)], key=[])
    @triton.jit
    def tell_size(out, SIZE: tl.constexpr):
        tl.static_assert(SIZE > 2)
        tl.atomic_add(out, SIZE)

    tell_size[(1,)](out := torch.zeros(1, device="cuda"))
    assert out.item() == 4


def test_threads_do_not_share_a_launch(sim, either_way):
    rows = torch.ones(4, 256, device="cuda")
    threads = [threading.Thread(target=add[(64,)], args=(x, x, x, 256, 4)) for x in rows]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert rows.eq(2).all()


def test_the_driver_describes_the_device(device):
    driver = triton.runtime.driver.active
    x = torch.ones(8, device=driver.get_active_torch_device())
    assert x.is_cuda and x.device == driver.get_active_torch_device()
    assert (driver.get_current_target().backend, driver.get_current_target().arch) == ("cuda", 80)
    properties = driver.utils.get_device_properties(x.device.index)
    assert properties["warpSize"] == 32
    assert properties["mem_bus_width"] == torch.cuda.get_device_properties(0).memory_bus_width
    times = triton.testing.do_bench(lambda: add[(1,)](x, x, x, 8, 8), 1, 1, quantiles=[0.2, 0.8])
    assert len(times) == 2 and x[0] > 1


def test_what_the_interpreter_lacks_is_named(device, interpreted):
    x = torch.ones(64, device="cuda")
    with pytest.raises(UnsupportedError, match="n_regs"):
        _ = add.warmup(x, x, x, 8, BLOCK=8, grid=(1,)).n_regs
    with pytest.raises(Exception, match=r"libdevice\.j0"):
        apply[(1,)](x, x, 0, lambda x, s: libdevice.j0(x))


def test_warming_up_gives_a_kernel_and_runs_nothing(device):
    x = torch.ones(8, device="cuda")
    kernel = add.warmup(x, x, torch.float32, 8, BLOCK=8, grid=(1,), num_warps=2)
    kernel._init_handles()
    assert min(kernel.n_regs, kernel.metadata.shared) > 0 and "tt.store" in kernel.asm["ttir"]
    assert kernel.metadata.num_warps == 2 and x.tolist() == [1] * 8
    kernel[(1, 1, 1)](x, x, x, 8, 8)
    assert x.tolist() == [2] * 8


def test_what_cannot_be_compiled_is_interpreted_with_one_notice(sim, monkeypatch):
    from uncuda._libraries.triton import frontend

    @triton.jit
    def count(out):
        tl.store(out, tl.load(out) + tl.sum(tl.arange(0, 4)))

    def with_new_operation(*arguments, original=frontend.module_of):
        module, options = original(*arguments)
        return module.replace("tt.make_range", "tt.new_range"), options

    notices, out = [], torch.zeros(8, device="cuda")
    monkeypatch.setattr(log, "warn_once", notices.append)
    with monkeypatch.context() as patch:
        patch.setattr(frontend, "module_of", with_new_operation)
        count[(1,)](out)
        patch.setattr(triton, "__version__", "9.1.0")
        triton.jit(count.fn)[(1,)](out)
    assert "kernel count " in notices[0] and notices[0].endswith("the operation tt.new_range")
    assert notices[1].endswith("does not know Triton 9.1.0")
    # The interpreter has left the language fit to be compiled.
    triton.jit(count.fn)[(1,)](out)
    assert out[0] == 18 and len(notices) == 2


def plain_double(x):
    return 2 * x


PLAIN_SIZE = 4


def test_what_only_the_interpreter_takes_still_runs_and_keeps_no_tensor(sim):
    @triton.jit
    def calls_python(x):
        tl.store(x, plain_double(tl.load(x)))

    @triton.jit
    def reads_a_global(x):
        tl.store(x, tl.load(x) + PLAIN_SIZE)

    x = torch.ones(1, device="cuda")
    for kernel in (calls_python, reads_a_global) * 2:
        kernel[(1,)](x)
    assert x.item() == 16
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


def test_a_kernel_at_fault_gets_tritons_own_error(sim):
    @triton.jit
    def odd(out):
        tl.store(out + tl.arange(0, 3), 0)

    with pytest.raises(triton.CompilationError, match="power of 2"):
        odd[(1,)](torch.zeros(3, device="cuda"))


def test_a_wild_address_is_reported_with_the_kernels_name(sim):
    x = torch.ones(8, device="cuda")
    with pytest.raises(RuntimeError, match=r"kernel through_table failed.*illegal address 0x40"):
        through_table[(1,)](torch.tensor([64], device="cuda"), x)
    add[(1,)](x, x, x, 8, 8)
    assert x.tolist() == [2] * 8


def test_a_capture_refuses_what_it_cannot_undo(device, either_way):
    x = torch.ones(64, device="cuda")
    table = torch.tensor([x.data_ptr()], device="cuda")
    with pytest.raises(Exception, match="table of addresses, in a CUDA graph"):
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            through_table[(1,)](table, x)


def test_interpreted_builtins_may_have_other_names(device, interpreted):
    x, out = torch.randn(2, 64, device="cuda")
    apply[(1,)](x, out, 0, lambda x, scale: exp2(x))
    torch.testing.assert_close(out, x.exp2())


@torch.library.custom_op("triton_test::add_to", mutates_args=["total"])
def add_to(total: torch.Tensor, x: torch.Tensor) -> None:
    add[(1,)](total, x, total, 8, 8)


def test_kernels_run_once_in_each_replay_and_not_in_the_capture(device, either_way):
    x, total, blocks = torch.ones(8, device="cuda"), torch.zeros(8, device="cuda"), [2]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        add[lambda meta: blocks](total, x * 10, total, 8, 4)
        add_to(total, x)
    assert total.tolist() == [0] * 8
    blocks[0] = 1
    graph.replay()
    x.fill_(2)
    graph.replay()
    assert total.tolist() == [33] * 8


@triton.jit
def write_three_ways(cache):
    lanes = tl.arange(0, 4)
    tl.store(cache + lanes, 7, mask=lanes < 2)
    tl.atomic_add(cache + 1 + lanes, 1, mask=lanes < 2)
    tl.atomic_cas(cache + 3, 1, 9)


def test_a_capture_keeps_only_what_a_kernel_writes_of_a_large_tensor(device, either_way):
    cache = torch.ones(1 << 19, dtype=torch.int32, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        write_three_ways[(1,)](cache[4:])
        assert graph._recorder.undo.saved_bytes.total() < 1000
    assert cache.eq(1).all()
    graph.replay()
    assert cache[3:9].tolist() == [1, 7, 8, 2, 9, 1]


def test_a_triton_op_is_traced_whole(device):
    configs = [triton.Config({"BLOCK": 8})]
    kernel = triton.autotune(configs * 2, key=["n"])(triton.jit(add.fn))

    @torch.library.triton_op("triton_test::double", mutates_args=())
    def double(x: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(x)
        torch.library.wrap_triton(kernel)[(1,)](x, x, out, x.numel())
        return out

    x = torch.arange(4.0, device="cuda")
    compiled = torch.compile(lambda x: double(x), backend="aot_eager", fullgraph=True, dynamic=True)
    assert compiled(x).tolist() == [0, 2, 4, 6]
    with pytest.raises(UnsupportedError, match="bare Triton kernel"):
        make_fx(lambda x: kernel[(1,)](x, x, x, 4), tracing_mode="fake")(x)


@pytest.mark.parametrize("backend", ["inductor", "aot_eager"])
def test_a_whole_graph_may_launch_a_kernel(device, backend):
    configs = [triton.Config({"BLOCK": size}) for size in (4, 8)]
    tuned = triton.autotune(configs, key=["n"])(triton.jit(add.fn))

    def step(x):
        out = torch.empty_like(x)
        add[(1,)](x, x * 2, out, 6, BLOCK=8)
        tuned[lambda meta: (triton.cdiv(6, meta["BLOCK"]),)](out, x, out, 6)
        return out + 1

    torch._dynamo.reset()
    x = torch.arange(6.0, device="cuda")
    assert torch.equal(torch.compile(step, backend=backend, fullgraph=True)(x), 4 * x + 1)


def test_libraries_find_triton_only_on_the_virtual_gpu():
    def asked_by(module):
        return eval("torch.utils._triton.has_triton()", {"torch": torch, "__name__": module})

    with uncuda.activate("sim", quiet=True):
        assert asked_by("library")
        assert not asked_by("torch._inductor.scheduler")
        assert not asked_by("torch.testing._internal.inductor_utils")
    with uncuda.activate("cpu", quiet=True):
        assert not asked_by("library")


def test_deactivation_restores_triton():
    run = triton.JITFunction.run
    with uncuda.activate("cpu", quiet=True):
        assert "TRITON_INTERPRET" not in os.environ and triton.JITFunction.run is not run
    assert triton.JITFunction.run is run


PROGRAM = """
    import triton
    import triton.language as tl
    import torch

    @triton.autotune([triton.Config({"BLOCK": 8}), triton.Config({"BLOCK": 16})], key=["n"])
    @triton.jit
    def centre(x, n, BLOCK: tl.constexpr):
        at = tl.arange(0, BLOCK)
        row = tl.load(x + at, at < n, other=0.0)
        tl.store(x + at, row - row.sum(0) / n, at < n)

    def step(x):
        x = x * 2
        centre[(1,)](x[1:], 3)
        return x + 1

    device = triton.runtime.driver.active.get_active_torch_device()
    x = torch.arange(4, device=device).bfloat16()
    print(step(x).tolist(), torch.compile(step, backend="aot_eager")(x).tolist())
"""


@pytest.mark.parametrize(("backend", "switch"), [("sim", "1"), ("npu", "")])
def test_a_program_is_interpreted_only_if_it_asks(tmp_path, backend, switch):
    script = write(tmp_path / "kernel.py", PROGRAM)
    flags, variables = on_backend(backend)
    result = command("run", *flags, script, **variables, TRITON_INTERPRET=switch)
    assert succeeded(result) == "[1.0, -1.0, 1.0, 3.0] [1.0, -1.0, 1.0, 3.0]"
    assert result.stderr.count("very slow") == bool(switch)


def test_a_vendors_triton_is_left_to_compile(tmp_path):
    write(tmp_path / "triton/__init__.py", f"__version__ = {triton.__version__!r}")
    write(tmp_path / "triton/backends/ascend/driver.py", "")
    # Patching this Triton, which has no modules, would fail.
    script = write(tmp_path / "a.py", "import triton; print('imported')")
    assert succeeded(command("run", "--backend", "npu", script, **stand_in("npu"))) == "imported"
