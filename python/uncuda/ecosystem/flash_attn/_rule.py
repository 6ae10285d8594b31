"""The options of one call, checked, and the geometry of its mask."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from uncuda.exceptions import ValidationError

#: The scores held at a time, unless that would be fewer than `FEWEST_ROWS` queries' worth.
SCORES_PER_BLOCK = 1 << 21
FEWEST_ROWS = 32
MOST_ROWS = 256


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValidationError(f"flash_attn: {message}")


class Block(NamedTuple):
    """Some queries, and the keys that any of them sees."""

    rows: slice
    keys: slice
    #: Sk - Sq: query i is level with key i + shift.
    shift: int

    def distances(self, device: torch.device) -> Tensor:
        """How far each key lies after each query."""
        first = self.keys.start - self.rows.start - self.shift
        columns = torch.arange(first, first + self.keys.stop - self.keys.start, device=device)
        rows = torch.arange(self.rows.stop - self.rows.start, device=device)
        return columns.int() - rows.int()[:, None]


class Rule(NamedTuple):
    scale: float
    #: How many keys a query sees before and after the one that it is level with; None for all.
    left: int | None
    right: int | None
    softcap: float
    dropout: float
    #: ALiBi's, as (batch, heads).
    slopes: Tensor | None

    @property
    def is_masked(self) -> bool:
        return self.left is not None or self.right is not None

    @property
    def alters_scores(self) -> bool:
        return self.softcap > 0 or self.slopes is not None

    def for_entries(self, first: int, count: int) -> Rule:
        if self.slopes is None:
            return self
        return self._replace(slopes=self.slopes[first : first + count])

    def for_lengths(self, queries: int, keys: int) -> Rule:
        """Without the limits that hide nothing."""
        return self._replace(
            left=None if self.left is None or self.left >= keys - 1 else self.left,
            right=None if self.right is None or self.right >= queries - 1 else self.right,
        )

    def blind_rows(self, queries: int, keys: int) -> int:
        """The number of queries that see no key. They are always the first ones."""
        if keys == 0:
            return queries
        return 0 if self.right is None else max(0, queries - keys - self.right)

    def block(self, start: int, stop: int, queries: int, keys: int) -> Block:
        shift = keys - queries
        first = 0 if self.left is None else max(0, start + shift - self.left)
        end = keys if self.right is None else min(keys, stop + shift + self.right)
        return Block(slice(start, stop), slice(first, end), shift)

    def blocks(self, queries: int, keys: int, matrices: int) -> Iterator[Block]:
        """Cover the queries that see a key, for this many score matrices side by side."""
        width = keys
        if self.left is not None and self.right is not None:
            width = min(keys, self.left + self.right + MOST_ROWS)
        step = min(MOST_ROWS, max(FEWEST_ROWS, SCORES_PER_BLOCK // max(1, matrices * width)))
        for start in range(self.blind_rows(queries, keys), queries, step):
            yield self.block(start, min(start + step, queries), queries, keys)

    def mask(self, distances: Tensor, dtype: torch.dtype) -> Tensor:
        """To be added to the scores."""
        mask = torch.zeros_like(distances, dtype=dtype)
        if self.left is not None:
            mask.masked_fill_(distances < -self.left, -torch.inf)
        if self.right is not None:
            mask.masked_fill_(distances > self.right, -torch.inf)
        return mask


def make_rule(
    q: Tensor,
    batch: int,
    dropout: float,
    scale: float | None,
    causal: bool,
    window: Sequence[int],
    softcap: float,
    slopes: Tensor | None,
) -> Rule:
    heads, dim = q.shape[-2:]
    require(0 <= dropout < 1, f"dropout_p must be at least 0 and below 1, not {dropout}")
    require(len(window) == 2, f"window_size must be (left, right), not {window}")
    left, right = (None if side < 0 else int(side) for side in window)
    if slopes is not None:
        require(
            slopes.shape in ((heads,), (batch, heads)) and slopes.device == q.device,
            f"alibi_slopes must be on q's device with shape ({heads},) or ({batch}, {heads})",
        )
        slopes = slopes.detach().expand(batch, heads)
    scale = dim**-0.5 if scale is None else float(scale)
    return Rule(scale, left, 0 if causal else right, max(0.0, softcap), float(dropout), slopes)


def check_tensors(q: Tensor, k: Tensor, v: Tensor, q_rank: int, kv_rank: int) -> None:
    if not (q.dim() == q_rank and k.dim() == kv_rank and k.shape == v.shape):
        problem = f"q must have {q_rank} dimensions, and k and v one shape with {kv_rank}"
    elif q.shape[-1] != k.shape[-1] or q.shape[-1] == 0:
        problem = "q, k and v must have one head dimension, above 0"
    elif 0 in (q.shape[-2], k.shape[-2]) or q.shape[-2] % k.shape[-2]:
        problem = "the number of heads in k and v must divide that in q"
    elif not (q.dtype == k.dtype == v.dtype and q.is_floating_point()):
        problem = "q, k and v must have one floating-point dtype"
    elif not q.device == k.device == v.device:
        problem = "q, k and v must be on one device"
    else:
        return
    given = ", ".join(f"{tuple(x.shape)} {x.dtype} on {x.device}" for x in (q, k, v))
    require(False, f"{problem}; got {given}")


def check_integers(name: str, tensor: Tensor, rank: int, length: int) -> None:
    require(
        tensor.dtype in (torch.int32, torch.int64)
        and tensor.dim() == rank
        and len(tensor) == length,
        f"{name} must be an integer tensor of {rank} dimension(s) and length {length}, "
        f"not {tuple(tensor.shape)} {tensor.dtype}",
    )
