"""Sending device tensors to other processes. As with CUDA's IPC, both ends share the memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.multiprocessing import reductions

from uncuda._base.journal import Journal
from uncuda._torch.redirect import routes


def _as_bytes(storage: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _rebuild(rebuild_on_host: Callable[..., Any], args: tuple[Any, ...], index: int) -> Any:
    host = _as_bytes(rebuild_on_host(*args))
    return torch.ops._uncuda.adopt(host, index).untyped_storage()


def install(device_type: str, journal: Journal) -> None:
    def through_shared_memory(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def reduce_storage(storage: Any) -> Any:
            if storage.device.type != device_type:
                return original(storage)
            tensor = _as_bytes(storage)
            host = torch.ops._uncuda.host_view(tensor)
            try:
                return _rebuild, (*original(host.untyped_storage()), storage.device.index)
            finally:
                torch.ops._uncuda.follow(tensor, host)

        return reduce_storage

    routes.wrap(journal, reductions, "reduce_storage", None, through_shared_memory)
