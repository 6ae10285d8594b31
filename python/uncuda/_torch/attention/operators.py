"""CUDA's flash, efficient and cuDNN attention operators: their arguments, masks and layouts.

The arguments are in the order of native_functions.yaml, and the results are laid out as torch's
meta kernels say. Flash aligns a causal mask at the bottom right, and cuDNN at the top left.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from uncuda._base import settings
from uncuda.exceptions import UnsupportedError

from ..operators.arithmetic import round_up
from . import blocks
from .calls import Call, Packing, on_host
from .rule import Rule

Results = tuple[Any, ...]

# Stored as the generator's offset when the backward operator is not told all of the options.
_NOT_DIFFERENTIABLE = 0x4E6F_4772_6164
_HAD_WINDOW = 0x5769_6E64_6F77
_UNMASKED, _TOP_LEFT, _BOTTOM_RIGHT = range(3)


def _rule(q: Tensor, dropout: float, causal: bool, scale: float | None, **others: Any) -> Rule:
    if not 0 <= dropout <= 1:
        raise RuntimeError(f"dropout probability has to be between 0 and 1, but got {dropout}")
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    return Rule(scale, dropout=dropout, **{**others, **({"right": 0} if causal else {})})


def _new_seed(q: Tensor, dropout: float) -> int:
    return blocks.draw_seed(q.device) if dropout else 0


def _seed_in(state: Tensor, dropout: float) -> int:
    return int(state.view(torch.int64).flatten()[0]) if dropout else 0


def _numbers(q: Tensor, *values: int) -> list[Tensor]:
    return [q.new_full((), value, dtype=torch.int64) for value in values]


def _swapped(*tensors: Tensor) -> list[Tensor]:
    return [x.transpose(1, 2) for x in tensors]


def _batched(packing: Packing | None, *tensors: Tensor) -> list[Tensor]:
    return [x[None] if packing is not None and x.dim() == 3 else x for x in tensors]


def _new_lse(q: Tensor) -> Tensor:
    return q.new_full((len(q), q.shape[2], q.shape[1]), torch.inf, dtype=torch.float32)


def _expanded(bias: Tensor | None, q: Tensor, k: Tensor, packing: Packing | None) -> Tensor | None:
    if bias is not None and packing is not None:
        raise RuntimeError("attention over sequences laid end to end takes no bias")
    return bias if bias is None else bias.expand(len(q), q.shape[2], q.shape[1], k.shape[1])


def _flash_rule(
    q: Tensor,
    dropout: float,
    causal: bool,
    scale: float | None = None,
    window_size_left: int | None = None,
    window_size_right: int | None = None,
) -> Rule:
    left, right = (
        None if side is None or side < 0 else side for side in (window_size_left, window_size_right)
    )
    return _rule(q, dropout, causal, scale, left=left, right=right)


def _flash_into(
    out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    q_bounds: Tensor | None,
    k_bounds: Tensor | None,
    max_q: int,
    max_k: int,
    dropout: float,
    causal: bool,
    return_debug_mask: bool,
    *,
    seqused_k: Tensor | None = None,
    alibi_slopes: Tensor | None = None,
    block_table: Tensor | None = None,
    num_splits: int | None = None,
    **options: Any,
) -> Results:
    packing = None if q_bounds is None else Packing(q_bounds, k_bounds, seqused_k, block_table)
    if packing is None and not (seqused_k is None and block_table is None):
        raise RuntimeError("seqused_k and block_table need cum_seq_q")
    if out.shape != q.shape or k.shape != v.shape:
        raise RuntimeError("flash attention needs one head dimension throughout")
    batch, heads = len(q) if q_bounds is None else len(q_bounds) - 1, q.shape[-2]
    rule = _flash_rule(q, dropout, causal, **options)
    if alibi_slopes is not None:
        rule = rule._replace(slopes=alibi_slopes.expand(batch, heads))
    out, q, k, v = _batched(packing, out.zero_(), q, k, v)
    lse, seed = _new_lse(q), _new_seed(q, dropout)
    sizes = (batch, heads, round_up(max_q, 128), round_up(max_k, 128))
    signed = q.new_zeros(sizes) if return_debug_mask and dropout else None
    Call(q, k, v, rule, packing, seed).forward(out, lse, signed)
    is_plain = alibi_slopes is None and seqused_k is None and block_table is None
    *state, unused = _numbers(q, seed, 0 if is_plain else _NOT_DIFFERENTIABLE, 0)
    return (
        lse if packing is None else lse[0],
        torch.stack(state).view(torch.uint64),
        unused.view(torch.uint64),
        q.new_empty(0) if signed is None else signed,
    )


def flash_attention_forward(q: Tensor, *args: Any, **options: Any) -> Results:
    if q.dtype not in (torch.float16, torch.bfloat16) and settings.switch("STRICT"):
        raise RuntimeError("FlashAttention only support fp16 and bf16 data type")
    out = torch.empty_like(q)
    return out, *_flash_into(out, q, *args, **options)


def flash_attention_forward_no_dropout_inplace(*args: Any, **options: Any) -> Any:
    return _flash_into(*args, **options)[0]


def _gradients(
    tensors: tuple[Tensor, ...],
    lse: Tensor,
    rule: Rule,
    packing: Packing | None,
    seed: int,
    grad_lse: Tensor | None = None,
) -> Results:
    """`tensors` are the output's gradient, the query, the key, the value and the output."""
    grads = tuple(map(torch.empty_like, tensors[1:4]))
    grad, q, k, v, out, *into = _batched(packing, *tensors, *grads)
    sums = lse.reshape(len(q), q.shape[2], q.shape[1])
    grad_sums = None if grad_lse is None else grad_lse.reshape(sums.shape)
    Call(q, k, v, rule, packing, seed).backward(grad, out, sums, into, grad_sums)
    return grads


def flash_attention_backward(
    *args: Any, grad_logsumexp: Tensor | None = None, **options: Any
) -> Results:
    lse, q_bounds, k_bounds, _, _, dropout, causal, state, _ = args[5:]
    if state is not None and _NOT_DIFFERENTIABLE in state.flatten().tolist():
        raise UnsupportedError(
            "aten::_flash_attention_backward is not given alibi_slopes, seqused_k or block_table, "
            "so it cannot differentiate a call that had them. For ALiBi, use flash_attn."
        )
    packing = None if q_bounds is None or args[1].dim() == 4 else Packing(q_bounds, k_bounds)
    rule = _flash_rule(args[1], dropout, causal, **options)
    return _gradients(args[:5], lse, rule, packing, _seed_in(state, dropout), grad_logsumexp)


def scaled_dot_product_flash_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_debug_mask: bool = False,
    **options: Any,
) -> Results:
    out, bounds = torch.empty_like(q), (None, None, q.shape[2], k.shape[2])
    arguments: list[Any] = [*_swapped(out, q, k, v), *bounds, dropout, causal, return_debug_mask]
    lse, *rest = _flash_into(*arguments, **options)
    return out, lse, *bounds, *rest


def scaled_dot_product_flash_attention_backward(*args: Any, **options: Any) -> Results:
    return tuple(_swapped(*flash_attention_backward(*_swapped(*args[:5]), *args[5:], **options)))


def _efficient_rule(
    q: Tensor, dropout: float, mask_type: int, scale: float | None, window: int | None
) -> Rule:
    if mask_type not in (_UNMASKED, _TOP_LEFT, _BOTTOM_RIGHT):
        raise RuntimeError(f"invalid value for custom_mask_type: {mask_type}")
    return _rule(
        q,
        dropout,
        mask_type != _UNMASKED,
        scale,
        left=window - 1 if window else None,
        top_left=mask_type != _BOTTOM_RIGHT,
        whole_rows=dropout > 0,
    )


def efficient_attention_forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    q_bounds: Tensor | None,
    k_bounds: Tensor | None,
    max_q: int | None,
    max_k: int | None,
    dropout: float,
    mask_type: int,
    with_lse: bool = False,
    *,
    scale: float | None = None,
    seqlen_k: Tensor | None = None,
    window_size: int | None = None,
) -> Results:
    packing = None if q_bounds is None else Packing(q_bounds, k_bounds, seqlen_k)
    if max_q is None and packing is not None:
        raise RuntimeError("cu_seqlens_q needs max_seqlen_q")
    if seqlen_k is not None and packing is None:
        raise RuntimeError("seqlen_k needs cu_seqlens_q and cu_seqlens_k")
    longest = q.shape[1] if packing is None or max_q is None else max_q
    rule = _efficient_rule(q, dropout, mask_type, scale, window_size)
    seed = _new_seed(q, dropout)
    call = Call(q, k, v, rule._replace(bias=_expanded(bias, q, k, packing)), packing, seed)
    out, sums = q.new_zeros(*q.shape[:3], v.shape[3]), _new_lse(q)
    call.forward(out, sums)
    # A row for each sequence, padded with infinity. A query that sees no key has 0.
    sizes = (len(q) * len(call.rows), q.shape[2], round_up(longest, 32) if with_lse else 0)
    lse = sums.new_full(sizes, torch.inf)
    sums.masked_fill_(sums == torch.inf, 0)
    for at, rows in enumerate(call.rows if with_lse else ()):
        own = sums[:, :, rows]
        lse[at : at + len(q), :, : own.shape[2]] = own
    mark = _NOT_DIFFERENTIABLE if seqlen_k is not None else _HAD_WINDOW if window_size else 0
    return out, lse, *_numbers(q, seed, mark), longest, k.shape[1] if max_k is None else max_k


def efficient_attention_backward(
    *args: Any,
    scale: float | None = None,
    num_splits_key: int | None = None,
    window_size: int | None = None,
    shared_storage_dqdkdv: bool = False,
) -> Results:
    grad, q, k, v, bias, out, q_bounds, k_bounds, _, _, lse, dropout, seed, offset = args[:14]
    mask_type, wants_bias = args[14:]
    marks = [] if offset is None else offset.flatten().tolist()
    if _NOT_DIFFERENTIABLE in marks or (_HAD_WINDOW in marks and not window_size):
        raise UnsupportedError(
            "Autograd gives aten::_efficient_attention_backward no window_size or seqlen_k. "
            "For a window, call that operator yourself, or use flash_attn."
        )
    packing = None if q_bounds is None else Packing(q_bounds, k_bounds)
    rule = _efficient_rule(q, dropout, mask_type, scale, window_size)
    rule, grad_bias = rule._replace(bias=_expanded(bias, q, k, packing)), None
    if wants_bias and rule.bias is not None:
        width = bias.shape[-1]
        grad_bias = bias.new_zeros(*bias.shape[:-1], round_up(width, 16))[..., :width]
        is_whole = bias.shape == rule.bias.shape
        rule = rule._replace(grad_bias=grad_bias if is_whole else bias.new_zeros(rule.bias.shape))
    call = Call(q, k, v, rule, packing, _seed_in(seed, dropout))
    sums = _new_lse(q)
    for at, rows in enumerate(call.rows):
        own = sums[:, :, rows]
        own.copy_(lse[at : at + len(q), :, : own.shape[2]])
    if shared_storage_dqdkdv:
        grads = q.new_empty(*q.shape[:2], 3, *q.shape[2:]).unbind(2)
    else:
        grads = tuple(map(torch.empty_like, (q, k, v)))
    call.backward(grad, out, sums, grads)
    if grad_bias is not None and rule.grad_bias is not None and rule.grad_bias is not grad_bias:
        grad_bias.copy_(rule.grad_bias.sum_to_size(grad_bias.shape))
    return *grads, grad_bias


def scaled_dot_product_efficient_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    with_lse: bool,
    dropout: float = 0.0,
    causal: bool = False,
    **options: Any,
) -> Results:
    q, k, v = _swapped(q, k, v)
    out, *rest = efficient_attention_forward(
        q, k, v, bias, None, None, None, None, dropout, int(causal), with_lse, **options
    )
    return out.transpose(1, 2), *rest[:3]


def scaled_dot_product_efficient_attention_backward(*args: Any, **options: Any) -> Results:
    bias, out, lse, seed, offset, dropout, wanted, *causal = args[4:]
    *grads, grad_bias = efficient_attention_backward(
        *(*_swapped(*args[:4]), bias, out.transpose(1, 2), None, None, 0, 0),
        *(lse, dropout, seed, offset, int(any(causal)), wanted[3]),
        **options,
    )
    return *_swapped(*(grad.contiguous() for grad in grads)), grad_bias


def fill_mem_eff_dropout_mask(mask: Tensor, dropout: float, seed: int, offset: int) -> Tensor:
    """The draws of the efficient call that returned this seed; those below `dropout` dropped."""
    draws = on_host(mask)
    generator = torch.Generator(draws.device).manual_seed(seed)
    batch, heads, queries, keys = draws.shape
    for block in Rule(1.0).blocks(queries, keys, batch * heads):
        own = draws[:, :, block.rows]
        own.copy_(own.new_empty(own.shape, dtype=torch.float32).uniform_(generator=generator))
    return mask


def cudnn_attention_forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    q_bounds: Tensor | None,
    k_bounds: Tensor | None,
    max_q: int,
    max_k: int,
    with_lse: bool,
    dropout: float = 0.0,
    causal: bool = False,
    return_debug_mask: bool = False,
    *,
    scale: float | None = None,
    seqused_k: Tensor | None = None,
    block_table: Tensor | None = None,
) -> Results:
    packing = None if q_bounds is None else Packing(q_bounds, k_bounds, seqused_k, block_table)
    if packing is None and not (seqused_k is None and block_table is None):
        raise RuntimeError("seqused_k and block_table need cum_seq_q")
    sizes = (*q.shape[:-1], v.shape[-1])
    if sizes == q.shape:
        out = torch.zeros_like(q)
    else:
        order = sorted(range(q.dim()), key=q.stride, reverse=True)
        out = torch.empty_permuted(sizes, order, dtype=q.dtype, device=q.device).zero_()
    into, q, k, v = _swapped(out, q, k, v) if packing is None else _batched(packing, out, q, k, v)
    rule = _rule(q, dropout, causal, scale, bias=_expanded(bias, q, k, packing), top_left=True)
    lse, seed = _new_lse(q), _new_seed(q, dropout)
    Call(q, k, v, rule, packing, seed).forward(into, lse)
    state = _numbers(
        q, seed, 0 if seqused_k is None and block_table is None else _NOT_DIFFERENTIABLE
    )
    lse = lse[..., None] if packing is None else lse[0]
    bounds = [x if x is None else x.clone() for x in (q_bounds, k_bounds)]
    return out, lse, *bounds, max_q, max_k, *state, None


def cudnn_attention_forward_no_dropout_inplace(
    out: Tensor, q: Tensor, k: Tensor, v: Tensor, *args: Any, **options: Any
) -> Any:
    arguments: list[Any] = [q, k, v, None, *args[:4], True, 0.0, *args[4:]]
    result, lse, *_ = cudnn_attention_forward(*arguments, **options)
    out.copy_(result)
    return lse


def cudnn_attention_backward(*args: Any, scale: float | None = None) -> Results:
    lse, seed, offset, bias, q_bounds, k_bounds, _, _, dropout, causal = args[5:]
    if offset is not None and _NOT_DIFFERENTIABLE in offset.flatten().tolist():
        raise UnsupportedError("seqused_k and block_table are for inference, and have no gradient.")
    packing = Packing(q_bounds, k_bounds) if args[1].dim() == 3 else None
    tensors = args[:5] if packing else tuple(_swapped(*args[:5]))
    _, q, k, _, _ = tensors
    rule = _rule(q, dropout, causal, scale, bias=_expanded(bias, q, k, packing), top_left=True)
    grads = _gradients(tensors, lse, rule, packing, _seed_in(seed, dropout))
    return grads if packing else tuple(_swapped(*grads))


def scaled_dot_product_cudnn_attention(
    q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, *args: Any, **options: Any
) -> Results:
    return cudnn_attention_forward(
        q, k, v, bias, None, None, q.shape[2], k.shape[2], *args, **options
    )


scaled_dot_product_cudnn_attention_backward = cudnn_attention_backward
