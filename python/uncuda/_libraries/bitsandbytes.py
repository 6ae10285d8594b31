"""Gives bitsandbytes the memory that it would use on CUDA.

A paged optimizer's state, which it keeps in CUDA's managed memory, lives on the host, and visits
the device for its parameter's update. So, as on CUDA, it is a CPU tensor, and is not part of the
device's allocated memory between updates.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend
from uncuda._torch.operators import dispatcher

_FUNCTIONAL = "bitsandbytes.functional"
_UPDATES = ("optimizer_update_32bit", "optimizer_update_8bit_blockwise")
# On the CPU it does without paging, and for Intel's GPUs it has its own.
_SERVED = (Backend.CPU, Backend.XPU)
# Each is one kernel on CUDA. The versions for other devices hold many times their input.
_FUSED = (
    *("quantize_4bit", "dequantize_4bit", "quantize_blockwise", "dequantize_blockwise"),
    *("int8_vectorwise_quant", "int8_linear_matmul", "int8_mm_dequant", "optimizer_update_32bit"),
    "gemv_4bit",
)


def _with_state_on_device(update: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(update)
    def paging(optimizer_name: str, g: Any, *args: Any, **kwargs: Any) -> None:
        visits = []

        def page_in(argument: Any) -> Any:
            if not getattr(argument, "is_paged", False):
                return argument
            visits.append((argument, argument.to(g.device)))
            return visits[-1][1]

        named = {name: page_in(argument) for name, argument in kwargs.items()}
        update(optimizer_name, g, *map(page_in, args), **named)
        for home, visitor in visits:
            home.copy_(visitor)

    return paging


def _page_through_host(target: Target, journal: Journal) -> None:
    functional = sys.modules[_FUNCTIONAL]

    def get_paged(*shape: int, dtype: Any = torch.float32, device: Any = None) -> Any:
        if target.record.backend is not Backend.SIM:
            log.warn_once(
                "a paged optimizer's state is copied to the device and back at every step; "
                "one that is not paged is faster, if its state fits"
            )
        state = torch.empty(shape, dtype=dtype, device="cpu")
        state.is_paged = True
        state.page_deviceid = getattr(device, "index", 0)
        return state

    journal.set(functional, "get_paged", get_paged)
    journal.set(functional, "fill", lambda A, value, device=None, prefetch=True: A.fill_(value))
    journal.set(functional, "prefetch_tensor", lambda A, to_cpu=False: None)
    for name in _UPDATES:
        if hasattr(functional, name):
            journal.set(functional, name, _with_state_on_device(getattr(functional, name)))


def _admit_to_paging(module: str, target: Target, journal: Journal) -> None:
    """From 0.51 it pages only on the devices of this list."""
    if kinds := getattr(sys.modules[module], "_PAGED_DEVICE_TYPES", None):
        journal.set(sys.modules[module], "_PAGED_DEVICE_TYPES", (*kinds, target.device_type))


def _charge_only_results(target: Target) -> None:
    """Like the virtual GPU's other kernels, these stay registered."""
    from uncuda._sim import install as sim

    for name in (f"bitsandbytes::{name}" for name in _FUSED):
        if dispatcher.exists(name) and not dispatcher.has_kernel(name, "PrivateUse1"):
            sim.load(target.options.quiet).library.call("register_host_kernel", name.encode())


def install(target: Target, journal: Journal) -> None:
    if target.record.backend is Backend.SIM:
        journal.when_imported("bitsandbytes", lambda: _charge_only_results(target))
    if target.record.backend not in _SERVED:
        journal.when_imported(_FUNCTIONAL, lambda: _page_through_host(target, journal))
        for module in ("bitsandbytes.optim.optimizer", "bitsandbytes.optim.ademamix"):
            journal.when_imported(
                module, functools.partial(_admit_to_paging, module, target, journal)
            )
