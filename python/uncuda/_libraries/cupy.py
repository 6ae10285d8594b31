"""Gives an installed CuPy, which has no GPU to use, the raw kernels of uncuda's.

The rest stays as it is, so a library that imports more of it or probes it sees no change.
"""

from __future__ import annotations

import sys

from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend

_NAMES = {
    "": ("RawKernel", "RawModule", "memoize", "clear_memo", "util"),
    "._util": ("memoize",),
    ".cuda": (
        *("compile_with_cache", "get_cuda_path", "Device"),
        *("Stream", "ExternalStream", "get_current_stream"),
    ),
}


def _lend_kernels(journal: Journal) -> None:
    from uncuda.ecosystem import cupy

    if sys.modules["cupy"] is cupy:
        return
    for part, names in _NAMES.items():
        if theirs := sys.modules.get(f"cupy{part}"):
            for name in names:
                journal.set(theirs, name, getattr(sys.modules[cupy.__name__ + part], name))


def install(target: Target, journal: Journal) -> None:
    if target.record.backend is Backend.SIM:
        journal.when_imported("cupy", lambda: _lend_kernels(journal))
