"""Notes for a report what in a run would have gone otherwise on another card."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._base.notes import note
from uncuda._tables.gpus import PROFILES
from uncuda._torch.attention.choice import Card
from uncuda._torch.redirect import routes

_GO_BETWEENS = ("uncuda.", "torch.cuda", "torch.accelerator", "pynvml")
# It only bounds a request that it frees at once.
_HARMLESS_ASKERS = ("caching_allocator_warmup",)
_SUBJECTS_OF_PROPERTIES = {"total_memory": "memory", "major": "capability"}


def _subjects(function: str, names: tuple[str, ...], args: Any, kwargs: Any) -> list[str]:
    """`names` are the attributes that the asking code reads."""
    if function == "get_device_properties":
        return [subject for name, subject in _SUBJECTS_OF_PROPERTIES.items() if name in names]
    if function == "is_bf16_supported":
        # With emulation, every card has it.
        return [] if all((*args, *kwargs.values())) else ["capability"]
    return ["memory" if function == "mem_get_info" else "capability"]


def _noting_askers(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def ask(*args: Any, **kwargs: Any) -> Any:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(_GO_BETWEENS):
            frame = frame.f_back
        module, code = frame.f_globals.get("__name__", ""), frame.f_code
        # Dynamo answers on behalf of the code that it compiles.
        is_torchs = module.startswith("torch.") and not module.startswith("torch._dynamo.variables")
        if not is_torchs and code.co_name not in _HARMLESS_ASKERS:
            for subject in _subjects(name, code.co_names, args, kwargs):
                note("asked", subject=subject, file=code.co_filename, line=frame.f_lineno)
        return original(*args, **kwargs)

    return ask


class _Attention:
    def __init__(self, target: Target) -> None:
        self._cards = {
            key: Card(target.device_type, profile.capability, profile.name)
            for key, profile in PROFILES.items()
            if profile.vendor == "nvidia"
        }
        self._own = self._cards.get(target.options.gpu.key if target.options.gpu else "")
        self._judged: set[str] = set()

    def served(self, fused: bool, query: Tensor, key: Tensor, value: Tensor, *rest: Any) -> None:
        shapes = getattr(getattr(query, "fake_mode", None), "shape_env", None)
        with shapes.suppress_guards() if shapes else contextlib.nullcontext():
            # A model's layers all make the same calls.
            sizes = [None if x.is_nested else x.shape for x in (query, key, value)]
            call = str((fused, query.dtype, query.requires_grad, sizes, rest[0] is None, rest[1:]))
            if call in self._judged:
                return
            self._judged.add(call)
            here = self._own.fuses(query, key, value, *rest) if self._own else fused
            there = {k: card.fuses(query, key, value, *rest) for k, card in self._cards.items()}
        note("attention", fused=here, otherwise=[k for k in there if there[k] != here])


routes.trampoline_codes.append(_Attention.served.__code__)


def watch(target: Target, journal: Journal) -> None:
    """To be called before `torch.cuda` is routed to the virtual GPU's functions."""
    module = getattr(torch, target.device_type)
    for name in (
        "mem_get_info",
        "get_device_properties",
        "get_device_capability",
        "is_bf16_supported",
    ):
        journal.set(module, name, _noting_askers(name, getattr(module, name)))
    library = torch.library.Library("_uncuda", "IMPL")
    journal.on_undo(library._destroy)
    library.impl("attention_served", _Attention(target).served, "PrivateUse1")
    journal.on_undo(torch.ops._uncuda.watch_attention, False)
    torch.ops._uncuda.watch_attention(True)
