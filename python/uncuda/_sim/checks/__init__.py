"""Turns on `--strict` and `--sanitize`. Most of their work is in `src/sim` and `src/checks`."""

from __future__ import annotations

import ctypes
import functools
import sys
from types import FrameType
from typing import Any

import torch.distributed as dist

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base import log, missing_parts, paths
from uncuda._base.journal import Journal
from uncuda._build import systems

from .. import install as sim
from ..hardware import Hardware
from . import rules, streams

_PACKAGE = __file__.removesuffix("_sim/checks/__init__.py")
# They do the work of CUDA's libraries with torch's operators, and in ways that CUDA would not.
_STAND_INS = tuple(
    _PACKAGE + part
    for part in (
        *("ecosystem/", "_libraries/", "_sim/inductor", "_sim/no_compute/", "_sim/sharing"),
        *("_torch/attention/", "_torch/collectives/", "_torch/operators/", "_torch/cuda/graph"),
    )
)
_RECORDER = f"{_PACKAGE}_torch/cuda/graph_recorder.py"
_MACHINERY = log.NOT_THE_PROGRAM - {"uncuda"}


@ctypes.CFUNCTYPE(ctypes.c_bool)
def _is_stand_in() -> bool:
    frame: FrameType | None = sys._getframe().f_back
    while frame and (
        frame.f_code.co_filename == _RECORDER
        or frame.f_globals.get("__name__", "").partition(".")[0] in _MACHINERY
    ):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_filename.startswith(_STAND_INS)


@ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)
def _lacks_cuda_kernel(name: bytes) -> bool:
    return rules.lacks_cuda_kernel(name.decode())


@functools.cache
def _engine() -> Any:
    try:
        engine = ctypes.CDLL(str(systems.ENGINE))
    except OSError as error:
        raise missing_parts.explain("engine for kernels", error) from None
    engine.uncuda_check_events.restype = ctypes.c_void_p
    engine.uncuda_take_findings.restype = ctypes.c_char_p
    return engine


def take_findings() -> str:
    """This process's, since the last call. They then leave its exit status alone."""
    return str(_engine().uncuda_take_findings().decode(errors="replace"))


def install(target: Target, journal: Journal) -> None:
    options, library = target.options, sim.load(target.options.quiet).library
    major, minor = Hardware.of(options).capability
    events = _engine().uncuda_check_events()
    lines = _core.follow_lines([*log.NOT_THE_PROGRAM, "triton"], paths.library_patterns())
    rest = (10 * major + minor, lines, _is_stand_in, _lacks_cuda_kernel)
    library.call("check", events, options.strict, options.sanitize, *rest)
    journal.on_undo(library.call, "check", events, False, False, *rest)
    streams.install(library, journal)
    if options.strict:
        rules.install(target, library, journal)
    if dist.is_available():
        from . import collectives

        collectives.install(target, library, journal)
