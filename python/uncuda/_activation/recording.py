"""The program's side: each process leaves its records in the supervisor's folder."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import sys
import tempfile

import torch

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base import log, settings
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend

_MACHINERY = ["torch", "uncuda", "typing_extensions", *sys.stdlib_module_names]
_started = False


def _new_record(target: Target) -> str:
    """Return the stem of this process's files. A process id alone may be used twice."""
    folder = os.environ[settings.REPORT_FOLDER]
    descriptor, path = tempfile.mkstemp(".json", f"{os.getpid()}-", folder)
    with open(descriptor, "w", encoding="utf-8") as file:
        record = {"backend": target.record.backend.value, "hardware": target.description}
        json.dump({**record, "pid": os.getpid(), "torch": str(torch.__version__)}, file)
    return path.removesuffix(".json")


def _follow_memory(stem: str) -> None:
    from uncuda._sim import install

    observer = _core.start_recording(f"{stem}.ledger", _MACHINERY)
    install.load(quiet=True).library.call("observe", observer)


def _follow_memory_of_fork(target: Target) -> None:
    from uncuda._sim import install

    install.load(quiet=True).library.call("observe", 0)
    with contextlib.suppress(OSError, RuntimeError):
        _follow_memory(_new_record(target))


def _save_peaks(target: Target, stem: str, pid: int) -> None:
    """A vendor's allocator can only be asked for its peaks, and only while the process lives."""
    is_initialized = target.twin("is_initialized")
    if os.getpid() != pid or not (is_initialized and is_initialized()):
        return
    peaks = [
        [target.twin(name)(index) for name in ("max_memory_allocated", "max_memory_reserved")]
        for index in range(target.twin("device_count")())
    ]
    with contextlib.suppress(OSError), open(f"{stem}.peaks", "w", encoding="utf-8") as file:
        json.dump(peaks, file)


def start(target: Target, journal: Journal) -> None:
    """Recording goes on until the process ends, so there is nothing to undo."""
    global _started
    if _started:
        return
    _started = True
    try:
        stem = _new_record(target)
    except OSError as error:
        log.warn_once(f"this process is left out of the report: {error}")
        return
    _core.keep_counters_in(f"{stem}.counters")
    if target.record.backend is Backend.SIM:
        _follow_memory(stem)
        os.register_at_fork(after_in_child=lambda: _follow_memory_of_fork(target))
    else:
        atexit.register(_save_peaks, target, stem, os.getpid())
