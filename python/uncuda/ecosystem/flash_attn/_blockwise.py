"""Attention with every option, a block of queries at a time, in at least float32.

The backward pass recomputes each block from the log-sum-exp and redraws dropout from a seed,
so nothing of size Sq x Sk is kept. Arguments and results are (batch, seq, heads, dim).
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ._modes import refuse_capture, without_autocast
from ._rule import Block, Rule

# ALiBi pushes distant weights into subnormal numbers, on which CPUs are very slow.
_NEGLIGIBLE_LOG_WEIGHT = -50.0


def wide_dtype(tensor: Tensor) -> torch.dtype:
    return torch.promote_types(tensor.dtype, torch.float32)


def draw_seed(q: Tensor, rule: Rule) -> int:
    """From the device's generator, which is what seeding and activation checkpointing set."""
    if not rule.dropout:
        return 0
    refuse_capture(q, "dropout")
    return int(torch.randint(1 << 62, (), device=q.device))


class _Pass:
    """A block's matrices are (batch x key heads, group x rows, ...), so keys are not repeated."""

    def __init__(self, q: Tensor, k: Tensor, v: Tensor, rule: Rule, seed: int) -> None:
        self.batch, queries, self.heads, _ = q.shape
        self.key_heads = k.shape[2]
        self.rule = rule.for_lengths(queries, k.shape[1])
        self.dtype = wide_dtype(q)
        self.k, self.v = self.gather(k), self.gather(v)
        matrices = self.batch * self.heads
        self.blocks = self.rule.blocks(queries, k.shape[1], matrices) if matrices else ()
        self._generator = torch.Generator(q.device).manual_seed(seed) if rule.dropout else None

    def gather(self, x: Tensor) -> Tensor:
        rows = x.shape[1] * x.shape[2] // self.key_heads
        wide = x.transpose(1, 2).to(self.dtype, memory_format=torch.contiguous_format)
        return wide.reshape(self.batch * self.key_heads, rows, x.shape[3])

    def by_head(self, x: Tensor) -> Tensor:
        """A view as (batch, heads, rows, ...)."""
        return x.view(self.batch, self.heads, -1, x.shape[-1])

    def products(self, scaled_q: Tensor, block: Block) -> Tensor:
        scores = scaled_q @ self.k[:, block.keys].mT
        cap = self.rule.softcap
        return scores.div_(cap).tanh_().mul_(cap) if cap else scores

    def add_bias(self, scores: Tensor, block: Block) -> None:
        rule = self.rule
        if not rule.is_masked and rule.slopes is None:
            return
        distances = block.distances(scores.device)
        if rule.is_masked:
            self.by_head(scores).add_(rule.mask(distances, self.dtype))
        if rule.slopes is not None:
            slopes = rule.slopes.to(self.dtype)[:, :, None, None]
            self.by_head(scores).addcmul_(slopes, distances.abs_().to(self.dtype), value=-1)

    def weights(self, scores: Tensor, level: Tensor) -> Tensor:
        scores.sub_(level)
        if self.rule.slopes is not None:
            torch.threshold_(scores, _NEGLIGIBLE_LOG_WEIGHT, -torch.inf)
        return scores.exp_()

    def next_dropout(self, weights: Tensor) -> Tensor:
        """The factor for each weight. Call once per block, in order."""
        draws = torch.empty_like(weights, dtype=torch.float32).uniform_(generator=self._generator)
        return draws.ge_(self.rule.dropout).to(self.dtype).div_(1 - self.rule.dropout)


def forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    rule: Rule,
    seed: int = 0,
    probabilities: Tensor | None = None,
    absent: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the output and the log-sum-exp, which is +inf for a query that sees no key.

    `probabilities` (batch, heads, Sq, Sk), if there is dropout, is filled in, negated where
    dropped. `absent` (batch, Sk) marks keys to ignore.
    """
    work = _Pass(q, k, v, rule, seed)
    out = q.new_zeros(q.shape)
    lse = q.new_full((work.batch, work.heads, q.shape[1]), torch.inf, dtype=work.dtype)
    for block in work.blocks:
        scores = work.products(work.gather(q[:, block.rows]) * rule.scale, block)
        work.add_bias(scores, block)
        if absent is not None:
            work.by_head(scores).masked_fill_(absent[:, None, None, block.keys], -torch.inf)
        top = scores.amax(-1, keepdim=True)
        top.masked_fill_(top == -torch.inf, torch.inf)
        weights = work.weights(scores, top)
        total = weights.sum(-1, keepdim=True).clamp_(min=1)
        if rule.dropout:
            factors = work.next_dropout(weights)
            if probabilities is not None:
                signed = weights.where(factors > 0, -weights) / total
                probabilities[:, :, block.rows, block.keys] = work.by_head(signed)
            weights.mul_(factors)
        mixed = (weights @ work.v[:, block.keys]).div_(total)
        out[:, block.rows] = work.by_head(mixed).transpose(1, 2)
        lse[:, :, block.rows] = work.by_head(total.log_().add_(top))[..., 0]
    return out, lse


def backward(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, out: Tensor, lse: Tensor, rule: Rule, seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    work = _Pass(q, k, v, rule, seed)
    grad_q = q.new_zeros(q.shape)
    grad_k, grad_v = work.k.new_zeros(work.k.shape), work.v.new_zeros(work.v.shape)
    levels = lse.transpose(1, 2)[..., None]
    for block in work.blocks:
        rows, keys = block.rows, block.keys
        scaled_q, upstream = work.gather(q[:, rows]) * rule.scale, work.gather(grad[:, rows])
        scores = work.products(scaled_q, block)
        grad_scores = upstream @ work.v[:, keys].mT
        cap_slope = (scores / rule.softcap).square_().neg_().add_(1) if rule.softcap else None
        work.add_bias(scores, block)
        kept = weights = work.weights(scores, work.gather(levels[:, rows]))
        if rule.dropout:
            factors = work.next_dropout(weights)
            grad_scores.mul_(factors)
            kept = factors.mul_(weights)
        grad_v[:, keys].add_(kept.mT @ upstream)
        grad_scores.sub_((upstream * work.gather(out[:, rows])).sum(-1, keepdim=True))
        grad_scores.mul_(weights)
        if cap_slope is not None:
            grad_scores.mul_(cap_slope)
        grad_k[:, keys].add_(grad_scores.mT @ scaled_q)
        to_q = (grad_scores @ work.k[:, keys]).mul_(rule.scale)
        grad_q[:, rows] = work.by_head(to_q).transpose(1, 2)

    def like_k(x: Tensor) -> Tensor:
        by_position = x.view(k.transpose(1, 2).shape).transpose(1, 2)
        return by_position.to(k.dtype, memory_format=torch.contiguous_format)

    return grad_q, like_k(grad_k), like_k(grad_v)


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, rule: Rule, probabilities: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        ctx.rule, ctx.seed = rule, draw_seed(q, rule)
        out, lse = forward(q, k, v, rule, ctx.seed, probabilities)
        ctx.save_for_backward(q, k, v, out, lse)
        ctx.mark_non_differentiable(lse)
        return out, lse

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor, _grad_lse: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, out, lse = ctx.saved_tensors
        with without_autocast(grad):
            return *backward(grad, q, k, v, out, lse, ctx.rule, ctx.seed), None, None
