"""What transformers gets wrong about a GPU that is not NVIDIA's."""

from __future__ import annotations

import os
import sys

import torch

from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend
from uncuda._torch.redirect import routes

from .versions import warn_if_untested

_ASCEND_ATTENTION = "transformers.integrations.npu_flash_attention"
_CHECKS = "transformers.utils.import_utils"
_MODELING = "transformers.modeling_utils"
_WITH_HUB_KERNELS = (Backend.NPU, Backend.XPU, Backend.MPS)
# The warm-up leaves 1.2 GiB free, and on a smaller card asks for a negative size.
_SMALLEST_CARD_TO_WARM_UP = 2 << 30


def _skip_warm_up_on_small_cards(journal: Journal) -> None:
    modeling = sys.modules[_MODELING]
    is_small = torch.cuda.get_device_properties(0).total_memory < _SMALLEST_CARD_TO_WARM_UP
    if is_small and hasattr(modeling, "caching_allocator_warmup"):
        journal.set(modeling, "caching_allocator_warmup", routes.returning(None))


def _forget_what_is_available() -> None:
    for function in vars(sys.modules[_CHECKS]).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()


def _replace_ascend_attention(journal: Journal) -> None:
    """Its own wrappers of the kernel drop sliding windows and softcap without a word."""
    from uncuda.ecosystem import flash_attn

    for name in ("flash_attn_func", "flash_attn_varlen_func", "flash_attn_with_kvcache"):
        journal.set(sys.modules[_ASCEND_ATTENTION], f"npu_{name}", getattr(flash_attn, name))


def install(target: Target, journal: Journal) -> None:
    warn_if_untested("transformers", journal)

    def refresh() -> None:
        _forget_what_is_available()
        journal.on_undo(_forget_what_is_available)

    journal.when_imported(_CHECKS, refresh)
    if target.record.backend is Backend.NPU:
        journal.when_imported(_ASCEND_ATTENTION, lambda: _replace_ascend_attention(journal))
    # It would download kernels that are compiled for NVIDIA GPUs, or refuse the device.
    if target.record.backend not in _WITH_HUB_KERNELS and "USE_HUB_KERNELS" not in os.environ:
        journal.set_variable("USE_HUB_KERNELS", "NO")
    if (
        target.record.backend is Backend.SIM
        and target.reports_cuda
        and target.twin("is_available")()
    ):
        journal.when_imported(_MODELING, lambda: _skip_warm_up_on_small_cards(journal))
