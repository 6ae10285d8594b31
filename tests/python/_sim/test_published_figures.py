"""Peaks that were measured on real cards, and the scratch memory of CUDA's kernels.

The figures are from benchmark/data/all_benchmark_data.csv of linkedin/Liger-Kernel (BSD 2-Clause),
at commit ead96b6. The programs are our own, and hold tensors of the same shapes.
"""

import contextlib
import gc

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import uncuda

MIB = 2**20


@contextlib.contextmanager
def card(gpu="a100-80", no_compute=True):
    """A device that no other test file leaves tensors on."""
    gc.collect()
    with uncuda.activate(gpus=8, gpu=gpu, no_compute=no_compute, quiet=True), torch.cuda.device(6):
        assert torch.cuda.memory_allocated() == 0
        yield


def on_card(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype, device="cuda", requires_grad=dtype.is_floating_point)


def steady_peak(step):
    step()
    torch.cuda.reset_peak_memory_stats()
    step()
    return torch.cuda.max_memory_allocated() / MIB


def cross_entropy():
    logits, labels = on_card(16384, 4096), on_card(16384, dtype=torch.int64)
    return steady_peak(lambda: F.cross_entropy(logits, labels).backward())


def layer_norm():
    norm, _idle = (nn.LayerNorm(1024).cuda() for _ in range(2))
    x, grad = on_card(4096, 1024), on_card(4096, 1024).detach()
    return steady_peak(lambda: norm(x).backward(grad, retain_graph=True))


def rms_norm():
    weight, _idle = on_card(1024), on_card(1024)
    x, grad = (on_card(2048, 1024, dtype=torch.bfloat16) for _ in range(2))

    def normed(wide):
        return weight * (wide * (wide.pow(2).mean(-1, True) + 1e-6).rsqrt()).to(x.dtype)

    return steady_peak(lambda: normed(x.float()).backward(grad.detach(), retain_graph=True))


def softmax():
    x = on_card(4096)
    return steady_peak(lambda: x.softmax(-1).backward(torch.ones_like(x), retain_graph=True))


@pytest.mark.parametrize(
    ("program", "published"),
    [
        (cross_entropy, 1280.1259765625),
        (layer_norm, 80.0625),
        (rms_norm, 80.01953125),
        (softmax, 0.09375),
    ],
)
def test_a_peak_is_the_published_one(program, published):
    if program is rms_norm and torch.__version__ >= "2.16":
        pytest.skip("the gradient of a mean is no longer divided at its full size")
    with card():
        assert program() == pytest.approx(published, abs=1e-6)


def scratch_of(function, *inputs):
    """What was held beside the inputs and results, in MiB."""
    torch.cuda.reset_peak_memory_stats()
    with torch.no_grad():
        _results = function(*inputs)
    return (torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()) / MIB


@pytest.mark.parametrize("no_compute", [False, True])
def test_kernels_hold_scratch_memory(no_compute):
    with card(no_compute=no_compute):
        x = on_card(2048, 1024, dtype=torch.bfloat16)
        # Liger's own rms_norm has five such tensors, sums one of them, and peaks at 36.02 MiB.
        assert scratch_of(torch.sum, x, 0) == pytest.approx(16, abs=0.001)
        assert scratch_of(torch.sum, x, 1) == scratch_of(torch.sum, x.t(), 0) == 0
        assert scratch_of(torch.sum, x[:512], 0) == scratch_of(torch.sum, x[:0], 0) == 0
        assert scratch_of(torch.sum, on_card(MIB, dtype=torch.bool)) == 8
        assert scratch_of(torch.softmax, x, 1) == 0
        assert scratch_of(torch.softmax, x.t(), 1) == 4
        assert scratch_of(F.layer_norm, x.t(), [2048]) == pytest.approx(4, abs=0.01)
        del x


@pytest.mark.parametrize(("gpu", "blocks"), [("t4", 8), ("a100-80", 14), ("h100", 17)])
def test_a_larger_card_stages_more_sums(gpu, blocks):
    with card(gpu):
        # Each block stages 512 bytes for each column.
        assert scratch_of(torch.sum, on_card(8192, 16384), 0) == pytest.approx(8 * blocks, abs=0.01)


@pytest.mark.parametrize("no_compute", [False, True])
@pytest.mark.parametrize(("key_heads", "dropout", "tensors"), [(4, 0, 2), (2, 0, 4), (4, 0.1, 2)])
def test_attention_sums_the_querys_gradient_in_float32(no_compute, key_heads, dropout, tensors):
    with card(no_compute=no_compute):
        q, k, v = (
            on_card(2, 256, heads, 64, dtype=torch.bfloat16).transpose(1, 2)
            for heads in (4, key_heads, key_heads)
        )
        out = F.scaled_dot_product_attention(q, k, v, dropout_p=dropout, enable_gqa=True)
        scratch = scratch_of(out.grad_fn, torch.ones_like(out))
        assert scratch * MIB == tensors * q.nbytes + 2 * 4 * 256 * 4
        del q, k, v, out
