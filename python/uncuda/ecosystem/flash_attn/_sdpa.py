"""The calls that torch's scaled_dot_product_attention serves in linear memory."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from uncuda._torch.attention.rule import Rule

#: SDPA keeps its mask for the backward pass, so training may give it only a small one.
LARGEST_KEPT_MASK = 1 << 18


def attend(q: Tensor, k: Tensor, v: Tensor, rule: Rule) -> Tensor | None:
    """Return None if SDPA does not fit. Every query must see a key."""
    # With dropout, the CPU's SDPA builds the whole score matrix. So does MPS's in training.
    if rule.alters_scores or rule.dropout:
        return None
    batch, queries, heads, dim = q.shape
    keys, key_heads = k.shape[1:3]
    is_small = queries * keys <= LARGEST_KEPT_MASK
    trains = torch.is_grad_enabled() and any(x.requires_grad for x in (q, k, v))
    is_fused = torch.backends.cuda.flash_sdp_enabled() and q.device.type != "mps"
    is_causal = rule.left is None and rule.right == 0 and queries == keys
    needs_mask = rule.is_masked and not is_causal
    if not is_small and (not is_fused or (needs_mask and trains)):
        return None

    q, k, v = ((x if x.stride(-1) == 1 else x.contiguous()).transpose(1, 2) for x in (q, k, v))
    if queries == 1 and not rule.is_masked:
        # A group's heads become queries of one head, which spares a copy of the cache.
        grouped = q.reshape(batch, key_heads, -1, dim)
        out = scaled_dot_product_attention(grouped, k, v, scale=rule.scale)
        return out.reshape(batch, 1, heads, dim)
    # `enable_gqa` sends some devices and releases to the unfused kernel. On the virtual GPU it
    # spares copies that the real flash_attn does not make.
    is_half = q.element_size() == 2
    if key_heads != heads and q.device.type == "sim" and is_half and not needs_mask:
        out = scaled_dot_product_attention(
            q, k, v, is_causal=is_causal, scale=rule.scale, enable_gqa=True
        )
        return out.transpose(1, 2)
    if key_heads != heads:
        k, v = (x.repeat_interleave(heads // key_heads, dim=1) for x in (k, v))
    if not needs_mask:
        out = scaled_dot_product_attention(q, k, v, is_causal=is_causal, scale=rule.scale)
        return out.transpose(1, 2)
    blocks = [rule.block(0, queries, queries, keys)] if is_small else rule.blocks(queries, keys, 1)
    pieces = [
        scaled_dot_product_attention(
            q[:, :, block.rows],
            k[:, :, block.keys],
            v[:, :, block.keys],
            rule.mask(block.distances(q.device), q.dtype),
            scale=rule.scale,
        ).transpose(1, 2)
        for block in blocks
    ]
    return torch.cat(pieces, dim=1)
