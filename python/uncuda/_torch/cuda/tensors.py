"""Tensor methods that name CUDA without a device argument."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base.journal import Journal

from ..redirect import routes
from . import legacy_types


def _cuda(target: Target) -> Callable[..., Any]:
    def cuda(
        self: Any,
        device: Any = None,
        non_blocking: bool = False,
        memory_format: Any = torch.preserve_format,
    ) -> Any:
        device = torch.device("cuda" if device is None else device)
        if device.type != target.device_type:
            raise RuntimeError("Invalid device, must be cuda device")
        return self.to(device, non_blocking=non_blocking, memory_format=memory_format)

    return cuda


def _get_device(tensor: Any) -> int:
    index = _core.cuda_index_of(tensor.device)
    return -1 if index is None else index


def install(target: Target, journal: Journal) -> None:
    routes.replace(journal, torch.Tensor, "cuda", "Tensor.cuda", _cuda(target))
    routes.wrap(journal, torch.nn.Module, "cuda", "Module.cuda", lambda original: original)
    legacy_types.install(target, journal)
    if target.is_host:
        routes.replace(
            journal, torch.Tensor, "get_device", "Tensor.get_device", _get_device, by_view=True
        )
    if target.record.stream_handle is None:
        # Memory is never reused early when work runs in program order.
        routes.replace(
            journal, torch.Tensor, "record_stream", "Tensor.record_stream", routes.returning(None)
        )
