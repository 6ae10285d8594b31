"""An unknown tensor stays unknown in shared memory, and in the process that receives it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.multiprocessing import reductions

from uncuda._base.journal import Journal
from uncuda._torch import values
from uncuda._torch.redirect import routes

from ..sharing import as_bytes


def _forgotten(storage: Any) -> Any:
    values.forget(as_bytes(storage))
    return storage


def _receive_unknown(rebuild: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return _forgotten(rebuild(*arguments))


def _loses_its_values(storage: Any) -> bool:
    """A storage moves into shared memory by a copy of its bytes, which may be skipped."""
    is_too_large = not storage.is_shared() and not values.is_small(storage.nbytes(), torch.uint8)
    return is_too_large or values.is_unknown(storage)


def _sending(original: Callable[..., Any]) -> Callable[..., Any]:
    def reduce_storage(storage: Any) -> Any:
        if storage.device.type == "meta" or not _loses_its_values(storage):
            return original(storage)
        reduced = original(storage)
        _forgotten(storage)
        return _receive_unknown, reduced

    return reduce_storage


def _sharing(original: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self: _forgotten(original(self)) if _loses_its_values(self) else original(self)


def install(journal: Journal) -> None:
    routes.wrap(journal, reductions, "reduce_storage", None, _sending)
    routes.wrap(journal, torch.UntypedStorage, "share_memory_", None, _sharing)
