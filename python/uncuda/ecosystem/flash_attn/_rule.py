"""The options of one call, checked."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from uncuda._base import settings
from uncuda._torch.attention.rule import Rule
from uncuda.exceptions import ValidationError


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValidationError(f"flash_attn: {message}")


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


def _check_card(q: Tensor) -> None:
    """What flash-attn's own flash_api.cpp refuses, and ours takes unless it is to be strict."""
    if torch.compiler.is_compiling() or not settings.switch("STRICT"):
        return
    if q.is_cpu:
        raise RuntimeError("q must be on CUDA")
    if torch.cuda.get_device_capability(q.device) < (8, 0):
        raise RuntimeError("FlashAttention only supports Ampere GPUs or newer.")
    if q.dtype not in (torch.float16, torch.bfloat16):
        raise RuntimeError("FlashAttention only support fp16 and bf16 data type")
    if q.shape[-1] > 256:
        raise RuntimeError("FlashAttention forward only supports head dimension at most 256")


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
        _check_card(q)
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
