"""Attention with every option, in blocks, under autograd."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from uncuda._torch.attention import blocks
from uncuda._torch.attention.calls import Call
from uncuda._torch.attention.rule import Rule

from ._modes import is_capturing, refuse_capture


def draw_seed(q: Tensor, rule: Rule) -> int:
    if not rule.dropout:
        return 0
    refuse_capture(q, "dropout")
    return blocks.draw_seed(q.device)


def _keeps_scratch_off_the_card(q: Tensor) -> bool:
    """As the real kernel does. A CUDA graph must see the operators instead."""
    return q.device.type == "sim" and not is_capturing(q)


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, rule: Rule, probabilities: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        ctx.rule, ctx.seed = rule.for_lengths(q.shape[1], k.shape[1]), draw_seed(q, rule)
        if _keeps_scratch_off_the_card(q):
            out = q.new_empty(*q.shape[:3], v.shape[3])
            lse = q.new_empty(len(q), q.shape[2], q.shape[1], dtype=blocks.wide_dtype(q))
            Call(q, k, v, ctx.rule, None, ctx.seed).forward(out, lse, probabilities)
        else:
            out, lse = blocks.forward(q, k, v, ctx.rule, ctx.seed, probabilities)
        ctx.save_for_backward(q, k, v, out, lse)
        ctx.mark_non_differentiable(lse)
        return out, lse

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor, _grad_lse: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, out, lse = ctx.saved_tensors
        if _keeps_scratch_off_the_card(q):
            grads = [x.new_empty(x.shape) for x in (q, k, v)]
            Call(q, k, v, ctx.rule, None, ctx.seed).backward(grad, out, lse, grads)
            return *grads, None, None
        with blocks.without_autocast(grad):
            return *blocks.backward(grad, q, k, v, out, lse, ctx.rule, ctx.seed), None, None
