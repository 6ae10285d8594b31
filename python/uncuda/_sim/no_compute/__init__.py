"""A run without computing. src/sim/deciding.cpp decides what is skipped."""

from __future__ import annotations

import os

import torch

from uncuda._backends.target import Target
from uncuda._base import log, settings
from uncuda._base.journal import Journal

from ..install import load
from . import compiling, ending, reads, sending, shapes, unsigned


def _warn_of_computing(name: str) -> None:
    log.warn_once(
        f"{name} has no rule for the shapes of its results, so it is really computed, "
        "which takes time and host memory; torch.library.register_fake gives an operator one"
    )


def install(target: Target, journal: Journal) -> None:
    library = load(target.options.quiet).library
    listeners = torch.library.Library("_uncuda_notes", "FRAGMENT")
    journal.on_undo(listeners._destroy)
    for name, listener in ("assumed", reads.note_assumption), ("computed", _warn_of_computing):
        listeners.impl(listeners.define(f"{name}(str text) -> ()"), listener, "CPU")
    shapes.install(journal)
    journal.on_undo(library.call, "stop_skipping")
    library.call("start_skipping")
    reads.install(journal)
    sending.install(journal)
    unsigned.install(journal)
    compiling.install(journal)
    if steps := os.environ.get(settings.STEPS):
        ending.install(library, None if steps == "steady" else int(steps), journal)
