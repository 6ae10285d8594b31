"""The program's side: each process leaves its records in the supervisor's folder."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import tempfile

import torch

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base import log, paths, settings
from uncuda._base.journal import Journal
from uncuda._base.release import torch_release
from uncuda._build.library import Library
from uncuda._tables.backends import Backend
from uncuda._torch import training_steps

from . import roles

_started = False
_census: roles.Census | None = None


def _new_record(target: Target) -> str:
    """Return the stem of this process's files. A process id alone may be used twice."""
    folder = os.environ[settings.REPORT_FOLDER]
    descriptor, path = tempfile.mkstemp(".json", f"{os.getpid()}-", folder)
    with open(descriptor, "w", encoding="utf-8") as file:
        record = {
            "backend": target.record.backend.value,
            "hardware": target.description,
            "torch": str(torch.__version__),
            "pid": os.getpid(),
            "rank": int(rank) if (rank := os.environ.get("RANK", "")).isdecimal() else None,
            "release": torch_release(),
        }
        json.dump(record, file)
    return path.removesuffix(".json")


def _follow_memory(stem: str, library: Library, census: roles.Census) -> None:
    observer = _core.start_recording(
        f"{stem}.ledger",
        list(log.NOT_THE_PROGRAM),
        paths.library_patterns(),
        roles.BY_FUNCTION,
        census.take,
        torch._C._current_autograd_node,
        torch.nn.Parameter,
    )
    library.call("observe", observer)


def _follow_memory_of_fork(target: Target, library: Library, census: roles.Census) -> None:
    library.call("observe", 0)
    with contextlib.suppress(OSError, RuntimeError):
        _follow_memory(_new_record(target), library, census)


def _save_peaks(target: Target, stem: str, pid: int) -> None:
    """A vendor's allocator can only be asked for its peaks, and only while the process lives."""
    is_initialized = target.twin("is_initialized")
    if os.getpid() != pid or not (is_initialized and is_initialized()):
        return
    counters = [target.twin(name) for name in ("max_memory_allocated", "max_memory_reserved")]
    # Apple's keeps no peaks.
    if not all(counters):
        return
    devices = range(target.twin("device_count")())
    peaks = [[counter(index) for counter in counters] for index in devices]
    with contextlib.suppress(OSError), open(f"{stem}.peaks", "w", encoding="utf-8") as file:
        json.dump(peaks, file)


def _start_once(target: Target) -> None:
    """Recording goes on until the process ends, so there is nothing to undo."""
    global _census
    try:
        stem = _new_record(target)
    except OSError as error:
        log.warn_once(f"this process is left out of the report: {error}")
        return
    _core.keep_counters_in(f"{stem}.counters")
    if target.record.backend is Backend.SIM:
        from uncuda._sim import install

        library = install.load(quiet=True).library
        _census = census = roles.Census(library)
        _follow_memory(stem, library, census)
        os.register_at_fork(after_in_child=lambda: _follow_memory_of_fork(target, library, census))
        atexit.register(census.take)
    else:
        atexit.register(_save_peaks, target, stem, os.getpid())


def start(target: Target, journal: Journal) -> None:
    global _started
    if not _started:
        _started = True
        _start_once(target)
    if _census is not None:
        training_steps.after_update(journal, _census.after_update)
        training_steps.after_each(journal, _census.after_step)
