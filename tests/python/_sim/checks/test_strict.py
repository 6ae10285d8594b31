"""What CUDA refuses runs by default, and raises CUDA's error under `strict`."""

import os

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import uncuda
from uncuda._sim.checks import rules


def on_gpu(*size, dtype=torch.float32):
    return (torch.rand(size) * 3).to(dtype).cuda()


def capture(body):
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        on_the_way = torch.ones(1, device="cuda")
        body(on_the_way)


def deterministically(body):
    torch.use_deterministic_algorithms(True)
    try:
        body()
    finally:
        torch.use_deterministic_algorithms(False)


def without_syncs(body):
    x = on_gpu(4)
    torch.cuda.set_sync_debug_mode("error")
    try:
        body(x)
    finally:
        torch.cuda.set_sync_debug_mode("default")


@torch.library.custom_op("strict_tests::on_the_host", mutates_args=(), device_types="cpu")
def on_the_host(x: torch.Tensor) -> torch.Tensor:
    return x * 2


def flash_attention(dtype):
    from flash_attn import flash_attn_func

    flash_attn_func(*[on_gpu(1, 4, 2, 16, dtype=dtype)] * 3)


def scaled_product():
    x, one = on_gpu(16, 16, dtype=torch.float8_e4m3fn), on_gpu()
    torch._scaled_mm(x, x.t(), one, one, out_dtype=torch.float32)


def after_a_bad_index():
    with pytest.raises((IndexError, RuntimeError)):
        on_gpu(4)[torch.tensor([9]).cuda()]
    on_gpu(2)


def in_a_fork():
    on_gpu(2)
    if (child := os.fork()) == 0:
        try:
            on_gpu(2)
        except RuntimeError as error:
            os._exit("Cannot re-initialize CUDA in forked subprocess" in str(error))
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        raise RuntimeError("the child was refused")


def capture_in_the_default_stream():
    graph, x = torch.cuda.CUDAGraph(), on_gpu(2)
    graph.capture_begin()
    x.add_(1)
    graph.capture_end()


def pad_and_go_back(is_deterministic_at_first):
    def pad():
        padded.append(F.pad(on_gpu(1, 1, 3, 3).requires_grad_(), (1, 1, 1, 1), mode="replicate"))

    padded = []
    deterministically(pad) if is_deterministic_at_first else pad()
    deterministically(padded[0].sum().backward)


REFUSED = {
    "\"addmm_cuda\" not implemented for 'Long'": lambda: torch.mm(
        *on_gpu(2, 3, 3, dtype=torch.long)
    ),
    "not implemented for 'BFloat16'": lambda: torch.linalg.svd(on_gpu(3, 3, dtype=torch.bfloat16)),
    "expected scalar type Half but found Float": lambda: nn.LayerNorm(4).cuda()(
        on_gpu(2, 4, dtype=torch.half)
    ),
    "'aten::histogram.bin_ct' with arguments from the 'CUDA'": lambda: on_gpu(8).histogram(3),
    "'strict_tests::on_the_host' with arguments from the 'CUDA'": lambda: on_the_host(on_gpu(2)),
    "needs to be greater than 16": lambda: torch._int_mm(*on_gpu(2, 8, 8, dtype=torch.int8)),
    "backward can only be called in training mode": lambda: (
        nn.GRU(2, 2).cuda().eval()(on_gpu(3, 1, 2))[1].sum().backward()
    ),
    "adaptive_avg_pool2d_backward_cuda does not have a deterministic": lambda: deterministically(
        F.adaptive_avg_pool2d(on_gpu(1, 1, 5, 5).requires_grad_(), 2).sum().backward
    ),
    "_bincount_cuda does not": lambda: deterministically(
        lambda: on_gpu(4, dtype=torch.long).bincount(on_gpu(4))
    ),
    "replication_pad2d_backward_cuda does not": lambda: pad_and_go_back(False),
    "max_split_mb is an unrecognized key": lambda: torch._C._accelerator_setAllocatorSettings(
        "max_split_mb:64"
    ),
    "Unknown input value": lambda: torch.backends.cuda.preferred_blas_library("fastest"),
    "\"masked_scale\" not implemented for 'Long'": lambda: torch.ops.aten.native_dropout_backward(
        on_gpu(2, dtype=torch.long), on_gpu(2, dtype=torch.bool), 2.0
    ),
    "only support fp16 and bf16": lambda: torch.ops.aten._flash_attention_forward(
        *on_gpu(3, 1, 2, 4, 8), None, None, 2, 2, 0.0, False, False
    ),
    "only supports Ampere GPUs": lambda: flash_attention(torch.half),
    "compute capability >= 9.0 or 8.9": scaled_product,
    "stream is capturing\nThe host cannot wait": lambda: capture(torch.nonzero),
    "operation not permitted when": lambda: capture(lambda _: torch.cuda.synchronize()),
    "Only pinned memory": lambda: capture(lambda x: x.copy_(torch.ones(1), non_blocking=True)),
    "must be captured on a non-default stream": capture_in_the_default_stream,
    "called a synchronizing CUDA operation": lambda: without_syncs(lambda x: x[x > 1]),
    "called a synchronizing": lambda: without_syncs(torch.Tensor.tolist),
    "every call fails from then on. It was in aten::index": after_a_bad_index,
    "the child was refused": in_a_fork,
}


@pytest.mark.parametrize("message", REFUSED)
def test_it_is_refused_only_when_asked_for(message):
    with uncuda.activate(gpu="t4", quiet=True):
        REFUSED[message]()
    with uncuda.activate(gpu="t4", strict=True, quiet=True):
        with pytest.raises(RuntimeError) as raised:
            REFUSED[message]()
        assert message in str(raised.value)


@pytest.fixture
def strict():
    with uncuda.activate(gpu="h100", strict=True, quiet=True):
        yield


def test_what_the_card_allows_still_runs(strict):
    flash_attention(torch.bfloat16)
    scaled_product()
    pinned = torch.ones(4).pin_memory()

    def never_waits(x):
        x[x > 1] = 0
        x[0] = 1
        x.copy_(pinned[: len(x)], non_blocking=True)
        torch.cuda.Event().record()

    without_syncs(never_waits)
    capture(never_waits)
    deterministically(lambda: on_gpu(4, dtype=torch.long).bincount())
    pad_and_go_back(True)
    assert torch.backends.cudnn.is_acceptable(on_gpu(1))
    with torch.backends.cudnn.flags(enabled=False):
        nn.GRU(2, 2).cuda().eval()(on_gpu(3, 1, 2))[1].sum().backward()
    with pytest.warns(UserWarning, match="divided by zero"):
        assert (torch.tensor([6, 6]).cuda() // torch.tensor([3, 0]).cuda())[0] == 2


@pytest.mark.skipif(torch.__version__ >= "2.10", reason="later releases need no fixed workspace")
def test_deterministic_products_need_a_fixed_workspace(strict, monkeypatch):
    x = on_gpu(2, 2)
    with pytest.raises(RuntimeError, match="CUBLAS_WORKSPACE_CONFIG=:4096:8"):
        deterministically(lambda: x @ x)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    deterministically(lambda: x @ x)


def test_a_preferred_library_is_read_back(sim):
    prefer = torch.backends.cuda.preferred_blas_library
    assert prefer("cublaslt").name == prefer().name == "Cublaslt"
    assert prefer("default").name == "Cublas"


def test_what_only_cudas_kernels_take_runs_anyway(sim):
    x = on_gpu(3, 3)
    torch.testing.assert_close(torch.linalg.svdvals(x, driver="gesvdj"), torch.linalg.svdvals(x))
    flags = torch.eye(2, dtype=torch.bool, device="cuda")
    assert flags.abs().equal(flags)
    assert flags.trace() == 2
    assert torch.tensor([1j, complex("nan"), 2]).cuda().nansum() == 2 + 1j


@pytest.mark.skipif(not torch.version.cuda, reason="needs a CUDA build of torch")
def test_the_quantized_operators_with_cuda_kernels_are_known():
    has = torch._C._dispatch_has_kernel_for_dispatch_key
    names = (name for name in torch._C._dispatch_get_all_op_names() if "quantized::" in name)
    assert {name for name in names if has(name, "CUDA") and has(name, "CPU")} == set(
        rules._QUANTIZED_ON_CUDA
    )
