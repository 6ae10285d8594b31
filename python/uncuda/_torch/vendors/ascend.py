"""Mends torch_npu's gradient scaler and its `torch.load`, and moves modules as torch_npu does."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch

from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.journal import Journal

from ..redirect import routes

Function = Callable[..., Any]


def _unscaling_first(original: Function) -> Function:
    """torch_npu's scaler hands itself to fused optimizers, as torch's did before 2.0.

    Its path for other optimizers suits these too, and knows chips that saturate on overflow.
    """

    def step(self: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        is_fused = getattr(optimizer, "_step_supports_amp_scaling", False)
        if not is_fused or "grad_scaler" in inspect.signature(optimizer.step).parameters:
            return original(self, optimizer, *args, **kwargs)
        optimizer._step_supports_amp_scaling = False
        try:
            return original(self, optimizer, *args, **kwargs)
        finally:
            optimizer._step_supports_amp_scaling = True

    return step


def _casting_weights(original: Function) -> Function:
    """`Module.npu` and `Module.to` put weights in the formats that older chips compute in."""

    def cuda(self: Any, device: Any = None) -> Any:
        with torch.no_grad():
            self.cast_weight(torch.device("cuda" if device is None else device))
        return original(self, device)

    return cuda


def _watching_rounding(original: Function) -> Function:
    def cast_weight(self: Any, device: Any) -> None:
        moves = device is not None and device.type == "npu"
        if moves and isinstance(self, torch.nn.Conv3d) and not torch.npu.is_jit_compile_false():
            exact = getattr(sys.modules[original.__module__], "CONV3D_SUPPORT_FP32_SOC_PREFIX", ())
            if not torch.npu.get_device_name().startswith(tuple(exact)):
                log.warn_once("torch_npu rounds the weights of Conv3d to float16 on this chip")
        original(self, device)

    return cast_weight


def _load_where_asked(journal: Journal) -> None:
    """torch_npu reads torch's older format, which `pickle` also uses, onto the host.

    It then moves some of the tensors or none, and prints that it has done so.
    """
    module = sys.modules["torch_npu.utils.serialization"]
    if not hasattr(module, "load"):  # From 2.15, it uses torch's.
        return
    asked: ContextVar[Any] = ContextVar("map_location")

    def noting(original: Function) -> Function:
        def load(f: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
            token = asked.set(map_location)
            try:
                return original(f, map_location, *args, **kwargs)
            finally:
                asked.reset(token)

        return load

    def legacy_load(file: Any, _: Any, *args: Any, **kwargs: Any) -> Any:
        return torch.serialization._legacy_load(file, asked.get(), *args, **kwargs)

    routes.wrap(journal, module, "load", None, noting)
    journal.set(module, "_legacy_load", legacy_load)
    journal.set(module, "_remap_result", lambda loaded, _: loaded)
    journal.set(module._warn_legacy_serialization, "has_warned_forload", True)


def install(target: Target, journal: Journal) -> None:
    routes.wrap(journal, torch.npu.amp.GradScaler, "step", None, _unscaling_first)
    _load_where_asked(journal)
    if hasattr(torch.nn.Module, "cast_weight"):
        routes.wrap(journal, torch.nn.Module, "cast_weight", None, _watching_rounding)
        journal.set(torch.nn.Module, "cuda", _casting_weights(torch.nn.Module.cuda))
