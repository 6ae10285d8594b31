"""Which attention kernel torch picks on an NVIDIA card: the facts of its cuda/sdp_utils.cpp.

Only a card chosen with `--gpu` is held to them. Elsewhere they answer the program's questions,
as for the nominal card, and the back end's own kernels serve `scaled_dot_product_attention`.
"""

from __future__ import annotations

import functools
import os
import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor

from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.journal import Journal
from uncuda._base.release import torch_release
from uncuda._tables.backends import Backend
from uncuda._tables.gpus import NOMINAL_CAPABILITY

from ..redirect import routes
from . import checkpointing

_ABLEST_CAPABILITY = (9, 0)
_BACKENDS = torch._C._SDPBackend
#: By the names in torch's flags.
_KERNELS = {
    int(_BACKENDS.FLASH_ATTENTION): "flash",
    int(_BACKENDS.EFFICIENT_ATTENTION): "mem_efficient",
    int(_BACKENDS.MATH): "math",
    int(_BACKENDS.CUDNN_ATTENTION): "cudnn",
}
_HALVES = (torch.float16, torch.bfloat16)


class _Request(NamedTuple):
    """The fields of `SDPAParams`."""

    query: Tensor
    key: Tensor
    value: Tensor
    attn_mask: Tensor | None = None
    dropout: float = 0.0
    is_causal: bool = False
    enable_gqa: bool = False


def _is_enabled(kernel: str) -> bool:
    return bool(getattr(torch._C, f"_get_{kernel}_sdp_enabled")())


def _trains(call: _Request) -> bool:
    tensors = (call.query, call.key, call.value)
    return torch.is_grad_enabled() and any(x.requires_grad for x in tensors)


class Card:
    """Each `_against_` method gives the reason why a kernel cannot serve a call, or None."""

    def __init__(self, device_type: str, capability: tuple[int, int], name: str | None) -> None:
        self._device_type, self._capability, self._name = device_type, capability, name
        release = torch_release()
        # Both releases are those of the headers and meta kernels that first show the change.
        self._broadcasts_one_head = self._efficient_groups_heads = release >= (2, 14)
        self._prefers_cudnn = (
            capability[0] in (9, 10)
            and release >= (2, 11)
            and os.environ.get("TORCH_CUDNN_SDPA_DEPRIORITIZED") != "1"
        )

    def _against_layout(self, call: _Request, kernel: str) -> str | None:
        q, k, v, mask = call.query, call.key, call.value, call.attn_mask
        if q.device.type != self._device_type:
            return "All tensors need to be on cuda device."
        if not q.dim() == k.dim() == v.dim() == 4:
            return "All fused kernels require query, key and value to be 4 dimensional."
        if q.is_nested or k.is_nested or v.is_nested:
            return "cuDNN attention does not take nested tensors." if kernel == "cudnn" else None
        batch, heads, queries, dim = q.shape
        (key_batch, key_heads, keys, _), value_heads = k.shape, v.shape[1]
        if not batch == key_batch == v.shape[0]:
            return "All fused kernels require query, key and value to have the same batch size."
        if queries == 0 or keys == 0:
            return "All fused kernels do not support zero seq_len_q or seq_len_kv."
        if not heads == key_heads == value_heads:
            groups = kernel != "mem_efficient" or self._efficient_groups_heads
            grouped = call.enable_gqa and groups and key_heads > 0 and heads % key_heads == 0
            if key_heads != value_heads or not (
                grouped or (self._broadcasts_one_head and key_heads == 1)
            ):
                return "It requires query, key and value to have the same num_heads here."
        is_dense = q.stride(3) == k.stride(3) == v.stride(3) == 1
        if not (is_dense or (dim == 1 and kernel != "mem_efficient")) or (
            mask is not None and mask.dim() > 0 and mask.stride(-1) != 1
        ):
            return "All fused kernels require the last dimension of the input to have stride 1."
        return None

    def _against_half_kernel(self, call: _Request) -> str | None:
        if self._capability < (8, 0):
            return "It needs compute capability 8.0, and this card has {}.{}.".format(
                *self._capability
            )
        if call.query.dtype not in _HALVES:
            return "Expected query, key and value to all be of dtype: {Half, BFloat16}."
        return None

    def _against_flash(self, call: _Request) -> str | None:
        q, k, dim = call.query, call.key, call.query.size(-1)
        if call.attn_mask is not None:
            return "Flash Attention does not support non-null attn_mask."
        if not dim == k.size(-1) == call.value.size(-1) or dim > 256:
            return "Flash attention requires q,k,v to have the same last dimension, at most 256."
        has_less_shared_memory = self._capability in ((8, 6), (8, 7), (8, 9), (12, 0), (12, 1))
        if has_less_shared_memory and dim > 192 and (dim <= 224 or call.dropout) and _trains(call):
            return "Flash attention cannot train with this head_dim on this card."
        if call.is_causal and not (q.is_nested or k.is_nested) and q.size(2) != k.size(2):
            return "Flash attention does not support the is_causal flag when seqlen_q != seqlen_k."
        return self._against_half_kernel(call)

    def _against_mem_efficient(self, call: _Request) -> str | None:
        dtype, is_ampere = call.query.dtype, self._capability >= (8, 0)
        if dtype not in (torch.float32, *_HALVES) or (dtype is torch.bfloat16 and not is_ampere):
            types = "Half, Float, BFloat16" if is_ampere else "Half, Float"
            return f"Expected query, key and value to all be of dtype: {{{types}}}."
        step = 8 if dtype in _HALVES else 4 if is_ampere else 1
        dim, value_dim = call.query.size(-1), call.value.size(-1)
        if dim != call.key.size(-1) or any(size == 0 or size % step for size in (dim, value_dim)):
            return f"It requires the last dimension of the inputs to be divisible by {step}."
        return None

    def _against_cudnn(self, call: _Request) -> str | None:
        mask, limit = call.attn_mask, 256 if self._capability[0] in (9, 10) else 128
        if any(size > limit or size % 8 for size in (call.query.size(3), call.value.size(3))):
            return f"head_dim should be a multiple of 8, and no more than {limit}."
        if mask is not None and (mask.requires_grad or mask.dim() not in (2, 4)):
            return "It takes a mask of 2 or 4 dimensions, which needs no gradient."
        if call.key.size(2) == 1 or (call.dropout and call.query.size(2) == 1):
            return "It does not support this sequence length of 1."
        strict = not torch.is_deterministic_algorithms_warn_only_enabled()
        if torch.are_deterministic_algorithms_enabled() and strict:
            return "cuDNN SDPA is not deterministic."
        return self._against_half_kernel(call)

    def against(self, kernel: str, call: _Request) -> str | None:
        if not _is_enabled(kernel):
            return "It has been runtime disabled."
        if kernel == "math":
            return None
        return self._against_layout(call, kernel) or getattr(self, f"_against_{kernel}")(call)

    def can_use(self, kernel: str, params: Any, debug: bool = False) -> bool:
        reason = self.against(kernel, params)
        if reason and debug:
            warnings.warn(reason, stacklevel=3)
        return reason is None

    def _order(self) -> list[int]:
        order = [backend for backend in torch._C._get_sdp_priority_order() if backend in _KERNELS]
        if self._prefers_cudnn and order == list(_KERNELS):
            order.insert(0, order.pop())
        return order

    def fuses(self, *args: Any) -> bool:
        """Whether its kernel for the call keeps no score matrix."""
        kernels = (_KERNELS[backend] for backend in self._order())
        able = (kernel for kernel in kernels if self.against(kernel, _Request(*args)) is None)
        return next(able, "math") != "math"

    def choose(self, *args: Any, scale: float | None = None, enable_gqa: bool = False) -> int:
        call = _Request(*args)._replace(enable_gqa=enable_gqa)
        reasons = []
        for backend in self._order():
            if (reason := self.against(_KERNELS[backend], call)) is None:
                return int(backend)
            reasons.append(f"\n  {_KERNELS[backend]}: {reason}")
        if self._name is None:
            return int(_BACKENDS.MATH)
        why = "".join(reasons)
        ablest = Card(self._device_type, _ABLEST_CAPABILITY, None)
        if any(ablest.against(kernel, call) is None for kernel in _KERNELS.values()):
            raise RuntimeError(
                f"No available kernel. Aborting execution. On the {self._name}:{why}"
            )
        log.warn_that_cuda_refuses(f"no allowed kernel takes this attention:{why}")
        return int(_BACKENDS.MATH)


routes.trampoline_codes.append(Card.choose.__code__)


def install(target: Target, journal: Journal) -> None:
    if target.record.backend is Backend.XPU:  # torch answers for it.
        return
    profile, is_virtual = target.options.gpu, target.record.backend is Backend.SIM
    if is_virtual and profile is not None and profile.vendor == "nvidia":
        card = Card(target.device_type, profile.capability, profile.name)
        journal.on_undo(torch.ops._uncuda.follow_card, False)
        torch.ops._uncuda.follow_card(True)
    else:
        card = Card(target.device_type, NOMINAL_CAPABILITY, None)
    journal.set(torch._C, "_is_flash_attention_available", lambda: True)
    for kernel in ("flash", "mem_efficient", "cudnn"):
        journal.set(
            torch._C, f"_can_use_{kernel}_attention", functools.partial(card.can_use, kernel)
        )
    if is_virtual:
        library = torch.library.Library("aten", "IMPL")
        journal.on_undo(library._destroy)
        library.impl("_fused_sdp_choice", card.choose, "PrivateUse1")
        checkpointing.install(card.choose, journal)
