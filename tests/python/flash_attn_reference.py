"""Attention and rotary embedding written out in full, in float64 on the host."""

import torch

TOLERANCES = {torch.float32: 2e-5, torch.float16: 1e-2, torch.bfloat16: 8e-2}


def close(actual, expected, dtype=None, **options):
    tolerance = TOLERANCES[dtype or actual.dtype]
    pair = (actual.detach().cpu().double(), expected.detach().double())
    torch.testing.assert_close(*pair, atol=tolerance, rtol=tolerance, **options)


def attention(
    q, k, v, entry=None, factors=1, *,
    causal=False, window_size=(-1, -1), softmax_scale=None, softcap=0.0, alibi_slopes=None,
):  # fmt: skip
    """Return out, lse and weights. `entry` says which row of the slopes a lone sequence has."""
    (_, queries, heads, dim), keys = q.shape, k.shape[1]
    k, v = (x.repeat_interleave(heads // x.shape[2], 2) for x in (k, v))
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) * (softmax_scale or dim**-0.5)
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    level, key = torch.arange(queries)[:, None] + keys - queries, torch.arange(keys)
    if alibi_slopes is not None:
        slopes = alibi_slopes.cpu().double()
        slopes = slopes[entry] if slopes.dim() == 2 and entry is not None else slopes
        scores = scores - slopes[..., None, None] * (level - key).abs()
    left, right = window_size[0], 0 if causal else window_size[1]
    seen = ((key >= level - left) | (left < 0)) & ((key <= level + right) | (right < 0))
    powers = scores.exp() * seen
    total = powers.sum(-1, keepdim=True)
    weights = powers / total.where(total > 0, 1)
    lse = total.log().where(total > 0, torch.inf)[..., 0]
    return torch.einsum("bhqk,bkhd->bqhd", weights * factors, v), lse, weights


def rotate(x, angles, interleaved):
    """x is (..., seq, heads, dim), and angles (seq, pairs)."""
    pairs = angles.shape[1]
    out = x.clone()
    for pair in range(pairs):
        a, b = (2 * pair, 2 * pair + 1) if interleaved else (pair, pairs + pair)
        turned = torch.complex(x[..., a], x[..., b]) * (1j * angles[:, pair, None].double()).exp()
        out[..., a], out[..., b] = turned.real, turned.imag
    return out
