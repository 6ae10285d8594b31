"""One call of a fused attention kernel, over a batch or over sequences laid end to end.

Tensors are (batch, seq, heads, dim), and the log-sum-exp is (batch, heads, seq). Results are
written into tensors that the operator has laid out as CUDA does.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from uncuda._base.release import torch_release

from .. import values
from . import blocks
from .rule import Rule

_ALL = slice(None)
# Earlier releases' CPU kernel is not known to take grouped heads.
_CPU_GROUPS_HEADS = torch_release() >= (2, 13)


class Packing(NamedTuple):
    """Where each sequence lies in a batch of one."""

    query_bounds: Tensor
    key_bounds: Tensor | None
    keys_used: Tensor | None = None
    #: With these, the keys are a pool of pages: (pages, page size, heads, dim).
    pages: Tensor | None = None


def on_host(tensor: Any) -> Any:
    """The virtual GPU computes through host views, so that scratch memory is not charged."""
    is_virtual = isinstance(tensor, Tensor) and tensor.device.type == "sim"
    return torch.ops._uncuda.host_view(tensor) if is_virtual else tensor


def _spans(bounds: Tensor, total: int | None) -> list[slice]:
    edges = bounds.tolist()
    if any(a > b for a, b in pairwise([0, *edges, *([] if total is None else [total])])):
        raise RuntimeError(f"the sequences' bounds must rise from 0 to at most {total}: {edges}")
    return [slice(*pair) for pair in pairwise(edges)]


def _suits_cpu_kernel(q: Tensor, k: Tensor, v: Tensor, rule: Rule) -> bool:
    """It is faster than blocks, and its only mask is the causal one from the top left."""
    is_causal = rule.left is None and rule.right == 0 and not rule.shift(q.shape[1], k.shape[1])
    return (
        q.is_cpu
        and not (rule.dropout or rule.alters_scores)
        and (is_causal or not rule.is_masked)
        and k.shape == v.shape
        and (_CPU_GROUPS_HEADS or q.shape[2] == k.shape[2])
        and all(x.numel() and x.stride(-1) == 1 for x in (q, k, v))
    )


def _by_head(*tensors: Tensor) -> list[Tensor]:
    return [x.transpose(1, 2) for x in tensors]


class Call:
    def __init__(
        self, q: Tensor, k: Tensor, v: Tensor, rule: Rule, packing: Packing | None, seed: int
    ) -> None:
        others = (rule.bias, rule.slopes, *(packing or ()))
        if any(x is not None and x.device != q.device for x in (k, v, *others)):
            raise RuntimeError("Expected all of attention's tensors to be on the same device")
        if not (
            q.dim() == k.dim() == v.dim() == 4
            and q.dtype == k.dtype == v.dtype
            and k.shape[:3] == v.shape[:3]
            and q.shape[3] == k.shape[3]
            and (len(q) == len(k) if packing is None else len(q) == 1)
            and k.shape[2] > 0
            and q.shape[2] % k.shape[2] == 0
        ):
            given = ", ".join(f"{tuple(x.shape)} {x.dtype}" for x in (q, k, v))
            raise RuntimeError(f"query, key and value do not fit one attention: got {given}")
        self._q, self._k, self._v = map(on_host, (q, k, v))
        self._is_virtual = self._q is not q
        self._rule = Rule(*map(on_host, rule))
        self._packing, self._seed = packing, seed
        #: Each sequence's queries.
        self.rows = [_ALL] if packing is None else _spans(packing.query_bounds, q.shape[1])

    def _keys(self) -> list[Any]:
        """For each sequence, an index of the first two dimensions."""
        if self._packing is None:
            return [(_ALL, _ALL)]
        _, bounds, used, pages = self._packing
        if used is not None:
            lengths = used.tolist()
        elif bounds is not None:
            lengths = bounds.diff().tolist()
        else:
            raise RuntimeError("sequences laid end to end need the bounds of their keys")
        size = self._k.shape[1]
        if pages is not None:
            table = on_host(pages)
            places = [torch.arange(length, device=table.device)[None] for length in lengths]
            return [(row[at // size], at % size) for row, at in zip(table, places, strict=True)]
        if bounds is None:
            raise RuntimeError("keys that are not in pages need their bounds")
        starts = [span.start for span in _spans(bounds, size)]
        return [(_ALL, slice(at, at + length)) for at, length in zip(starts, lengths, strict=True)]

    def _sequences(self) -> Iterator[tuple[int, slice, Any, tuple[Tensor, Tensor, Tensor, Rule]]]:
        for at, (rows, keys) in enumerate(zip(self.rows, self._keys(), strict=True)):
            q, k, v, rule = self._q[:, rows], self._k[keys], self._v[keys], self._rule
            if self._packing is not None:
                rule = rule.for_entries(at, 1)
            yield at, rows, keys, (q, k, v, rule.for_lengths(q.shape[1], k.shape[1]))

    def _is_skipped(self, *results: Tensor | None) -> bool:
        if not (self._is_virtual and any(map(values.skips_work_on, (self._q, self._k)))):
            return False
        for result in results:
            if result is not None:
                values.forget(result)
        return True

    def forward(self, out: Tensor, lse: Tensor, probabilities: Tensor | None = None) -> None:
        """Queries outside the sequences are left as they are."""
        if self._is_skipped(out, lse, probabilities):
            return
        out, lse, signed = map(on_host, (out, lse, probabilities))
        with blocks.without_autocast(out):
            for at, rows, _, (q, k, v, rule) in self._sequences():
                if _suits_cpu_kernel(q, k, v, rule):
                    mixed, sums = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(
                        *_by_head(q, k, v), 0.0, rule.is_masked, scale=rule.scale
                    )
                    mixed = mixed.transpose(1, 2)
                else:
                    own = signed if signed is None else signed[at : at + len(q)]
                    mixed, sums = blocks.forward(q, k, v, rule, self._seed + at, own)
                out[:, rows], lse[:, :, rows] = mixed, sums

    def backward(
        self,
        grad: Tensor,
        out: Tensor,
        lse: Tensor,
        into: Sequence[Tensor],
        grad_lse: Tensor | None = None,
    ) -> None:
        if self._is_skipped(*into):
            return
        grad, out, lse, grad_lse = map(on_host, (grad, out, lse, grad_lse))
        grad_q, grad_k, grad_v = (on_host(x).zero_() for x in into)
        with blocks.without_autocast(out):
            for at, rows, keys, (q, k, v, rule) in self._sequences():
                tensors = (grad[:, rows], q, k, v, out[:, rows].contiguous())
                sums = lse[:, :, rows]
                to_sums = None if grad_lse is None else grad_lse[:, :, rows]
                if (
                    to_sums is None
                    and q.dtype is not torch.float64
                    and _suits_cpu_kernel(q, k, v, rule)
                ):
                    grads = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward(
                        *_by_head(*tensors), sums, 0.0, rule.is_masked, scale=rule.scale
                    )
                    grads = _by_head(*grads)
                else:
                    grads = blocks.backward(*tensors, sums, rule, self._seed + at, to_sums)
                grad_q[:, rows], grad_k[keys], grad_v[keys] = grads
