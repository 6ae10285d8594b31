"""A policy that names CUDA's attention operators keeps what it would keep on the card."""

import functools

import pytest
import torch
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

import uncuda


def held_after_forward(kernel, dtype):
    saved = [getattr(torch.ops.aten, f"_scaled_dot_product_{kernel}_attention").default]
    contexts = functools.partial(create_selective_checkpoint_contexts, saved)
    x = torch.randn(1, 2, 128, 64, dtype=dtype, device="cuda", requires_grad=True)

    def attend(x):
        return torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True).sum()

    before = torch.cuda.memory_allocated()
    loss = checkpoint(attend, x, use_reentrant=False, context_fn=contexts)
    held = torch.cuda.memory_allocated() - before
    torch.testing.assert_close(*(torch.autograd.grad(y, x) for y in (loss, attend(x))))
    return held >= x.nbytes


@pytest.mark.parametrize(("dtype", "kernel"), [(torch.half, "flash"), (torch.float, "efficient")])
def test_only_the_cards_operator_is_saved(dtype, kernel):
    with uncuda.activate(gpu="a100-80"):
        assert [name for name in ("flash", "efficient") if held_after_forward(name, dtype)] == [
            kernel
        ]
