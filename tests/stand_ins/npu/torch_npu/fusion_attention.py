"""`npu_fusion_attention` as documented in Ascend/op-plugin's torch_npu-npu_fusion_attention.md.

It raises on a breach of that contract, also where the real kernel would answer wrongly.
"""

from itertools import pairwise

import torch

UNLIMITED = 2147483647
#: The layout and sparse mode of each call.
calls = []


def check(condition, message):
    if not condition:
        raise RuntimeError(f"npu_fusion_attention: {message}")


def excluded(mask, mode, before, after, queries, keys):
    if mask is None:
        return torch.zeros(queries, keys, dtype=torch.bool)
    if mode in (0, 1):
        check(mask.shape[-2] >= queries and mask.shape[-1] >= keys, "atten_mask is too small")
        return mask[..., :queries, :keys].bool().cpu()
    ahead = torch.arange(keys) - torch.arange(queries)[:, None]
    if mode != 2:
        ahead -= keys - queries
    return (ahead > after) | (ahead < -before) if mode == 4 else ahead > 0


def attend(q, k, v, hidden, scale, keep_prob):
    """All as BNSD. The output of a row that is masked whole is not documented: it is NaN here."""
    k, v = (x.float().repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = (q.float() @ k.mT * scale).masked_fill(hidden.to(q.device), -torch.inf)
    top = scores.detach().amax(-1, keepdim=True)
    total = (scores.detach() - top).exp().sum(-1, keepdim=True)
    out = torch.nn.functional.dropout(scores.softmax(-1), 1 - keep_prob) @ v
    return out.to(q.dtype), top.expand(-1, -1, -1, 8), total.expand(-1, -1, -1, 8)


def spans(ends, total):
    check(isinstance(ends, list | tuple), "TND needs lists of running totals")
    check(all(type(end) is int for end in ends), "running totals must be ints")
    check(1 <= len(ends) <= 1024, "TND takes 1 to 1K sequences")
    check(ends[-1] == total and list(ends) == sorted(ends), "running totals must rise to T")
    return [slice(*pair) for pair in pairwise([0, *ends])]


def npu_fusion_attention(
    query, key, value, head_num, input_layout, pse=None, padding_mask=None, atten_mask=None,
    scale=1.0, keep_prob=1.0, pre_tockens=UNLIMITED, next_tockens=UNLIMITED, inner_precise=0,
    prefix=None, actual_seq_qlen=None, actual_seq_kvlen=None, sparse_mode=0,
    gen_mask_parallel=True, sync=False, softmax_layout="", sink=None, dropout_mask=None, seed=0,
    offset=0,
):  # fmt: skip
    others = (pse, prefix, sink, dropout_mask)
    if any(x is not None for x in others) or input_layout in ("BSH", "SBH") or sparse_mode > 4:
        raise NotImplementedError("the stand-in does not model this use")
    check(input_layout in ("BSND", "BNSD", "TND"), "unknown input_layout")
    check(padding_mask is None, "padding_mask is unsupported")
    tensors = (query, key, value)
    check(all(x.is_npu for x in tensors), "inputs must be on the NPU")
    check(query.dtype in (torch.float16, torch.bfloat16, torch.float32), "unsupported dtype")
    check(query.dtype == key.dtype == value.dtype, "dtypes differ")
    check(all(x.dim() == len(input_layout) for x in tensors), "shapes do not fit input_layout")
    check(all(x.numel() for x in tensors), "an input is empty")
    check(key.shape == value.shape, "key and value differ in shape")
    check(query.shape[-1] == key.shape[-1] <= 768, "the head dimension must agree, up to 768")
    axis = input_layout.index("N")
    check(query.shape[axis] == head_num <= 256, "head_num must be query's heads, up to 256")
    check(head_num % key.shape[axis] == 0, "key's heads must divide query's")
    check(0 < keep_prob <= 1, "keep_prob must be in (0, 1]")
    if atten_mask is not None:
        check(atten_mask.is_npu, "atten_mask must be on the NPU")
        check(atten_mask.dtype in (torch.bool, torch.uint8), "atten_mask must be bool or uint8")
    if sparse_mode:
        check(atten_mask is not None, "sparse_mode is ignored without atten_mask")
    if sparse_mode >= 2:
        compressed = torch.ones(2048, 2048, dtype=torch.bool).triu(1)
        check(torch.equal(atten_mask.bool().cpu(), compressed), "needs the 2048 x 2048 mask")
    if sparse_mode == 4:
        check(pre_tockens + next_tockens >= 0, "the band is empty")
    calls.append((input_layout, sparse_mode))

    def run(q, k, v):
        hidden = excluded(
            atten_mask, sparse_mode, pre_tockens, next_tockens, q.shape[2], k.shape[2]
        )
        check(input_layout != "TND" or not hidden.all(-1).any(), "a row is masked whole")
        return attend(q, k, v, hidden, scale, keep_prob)

    if input_layout == "TND":
        of_q, of_k = spans(actual_seq_qlen, len(query)), spans(actual_seq_kvlen, len(key))
        check(len(of_q) == len(of_k), "the lists of running totals differ in length")
        pieces = [
            run(*(x.transpose(0, 1)[None] for x in (query[rows], key[keys], value[keys])))
            for rows, keys in zip(of_q, of_k)
        ]
        out, top, total = (torch.cat(parts, 2)[0].transpose(0, 1) for parts in zip(*pieces))
    else:
        check(len(query) == len(key), "batch sizes differ")
        out, top, total = run(*(x.transpose(1, axis) for x in tensors))
        out = out.transpose(1, axis)
    return out.contiguous(), top, total, query.new_empty(0), seed, offset, 0
