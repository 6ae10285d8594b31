"""Fits this package into `torch.distributed`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch.distributed as dist

from uncuda._base.journal import Journal

from ..redirect import routes
from . import leaving, operators, transport

Function = Callable[..., Any]


def _flushing(original: Function) -> Function:
    def destroy_process_group(*args: Any, **kwargs: Any) -> None:
        if not leaving.is_alone():
            transport.flush_sends()
        original(*args, **kwargs)

    return destroy_process_group


def _pollable(original: Function) -> Function:
    def start(*args: Any, **kwargs: Any) -> Any:
        work = original(*args, **kwargs)
        return transport.Pollable(work) if type(work) is dist.Work else work

    return start


def _without_device(original: Function) -> Function:
    """The device only asks NCCL to launch the calls together."""
    return lambda group=None, device=None, async_ops=False: original(group, None, async_ops)


def install(
    device_type: str,
    serves: operators.Serves,
    journal: Journal,
    is_only_backend: bool = True,
    perform: operators.Perform | None = None,
) -> None:
    journal.on_undo(operators.register(device_type, serves, perform))
    wrappers = {"destroy_process_group": _flushing}
    if is_only_backend:
        wrappers.update(isend=_pollable, irecv=_pollable, _coalescing_manager=_without_device)
    for name, make in wrappers.items():
        routes.wrap(journal, dist.distributed_c10d, name, None, make)
