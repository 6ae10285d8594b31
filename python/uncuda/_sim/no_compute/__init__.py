"""A run without computing. src/sim/no_compute.cpp decides what is skipped."""

from __future__ import annotations

import ctypes
import os

from uncuda._backends.target import Target
from uncuda._base import log, settings
from uncuda._base.journal import Journal

from ..install import load
from . import compiling, ending, reads, shapes, unsigned

_Listener = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


@_Listener
def _assumed(assumption: bytes) -> None:
    reads.note_assumption(assumption.decode())


@_Listener
def _computed(name: bytes) -> None:
    log.warn_once(
        f"{name.decode()} has no rule for the shapes of its results, so it is really computed, "
        "which takes time and host memory; torch.library.register_fake gives an operator one"
    )


def install(target: Target, journal: Journal) -> None:
    library = load(target.options.quiet).library
    shapes.install(journal)
    journal.on_undo(library.call, "stop_skipping")
    library.call("start_skipping", _assumed, _computed)
    reads.install(journal)
    unsigned.install(journal)
    compiling.install(journal)
    if steps := os.environ.get(settings.STEPS):
        ending.install(library, None if steps == "steady" else int(steps), journal)
