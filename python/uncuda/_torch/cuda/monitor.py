"""What monitoring tools are told of the device."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Callable
from typing import Any

import torch

from uncuda._backends import smi_path
from uncuda._backends.memory_notice import Notice
from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._tables.properties import SENSOR_SCALES, Sensors

from ..redirect import routes
from .devices import Devices


def in_cudas_units(target: Target, name: str, read: Callable[..., float]) -> Callable[..., int]:
    scale = SENSOR_SCALES.get((target.device_type, name), 1)
    return lambda *args, **kwargs: round(read(*args, **kwargs) * scale)


def sensors(target: Target, index: int) -> Sensors:
    """Those of a real device that its adapter reads. Adapters differ in the others' units."""

    def read(name: str) -> int | None:
        twin = target.twin(name) if target.record.mirrors_cuda else None
        with contextlib.suppress(RuntimeError, ImportError):
            return None if twin is None else round(twin(index))
        return None

    return Sensors(read("utilization"), read("memory_usage"), read("temperature"))


def _held(target: Target) -> dict[int, int]:
    """Must not start the device."""
    devices = Devices(target)
    reserved = target.twin("_memory_in_use") or target.twin("memory_reserved")
    if reserved is None or not devices.is_initialized():
        return {}
    if not target.record.mirrors_cuda:
        return {0: reserved()}
    return {number: reserved(index) for index, number in enumerate(devices.machine_numbers())}


def _post_memory_for_commands(target: Target, journal: Journal) -> None:
    notice = Notice()
    journal.on_undo(notice.close)

    def posting(start: Callable[..., Any]) -> Callable[..., Any]:
        def post_and_start(*args: Any, **kwargs: Any) -> Any:
            # A device that has failed must not keep the program from starting a command.
            with contextlib.suppress(OSError, RuntimeError):
                notice.post(_held(target))
            return start(*args, **kwargs)

        return post_and_start

    # The last is how IPython runs `!nvidia-smi`.
    for owner, name in ((subprocess.Popen, "_execute_child"), (os, "system"), (os, "forkpty")):
        if hasattr(owner, name):
            routes.wrap(journal, owner, name, None, posting)


def install(target: Target, journal: Journal) -> None:
    # pynvml answers for the device only to a caller that sees CUDA, which torch does not.
    shown = routes.seeing_cuda()
    routes.wrap(journal, torch.cuda, "_get_pynvml_handler", None, shown, by_view=True)
    if target.options.report_cuda:
        for name, value in smi_path.variables().items():
            journal.set_variable(name, value)
        _post_memory_for_commands(target, journal)
