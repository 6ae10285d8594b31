"""Where a vendor's device or adapter does not behave as CUDA does.

Each module here has `install(target, journal)`, and loads only for the back ends that need it.
"""

from __future__ import annotations

import importlib

from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend

_MODULES: dict[Backend, tuple[str, ...]] = {
    Backend.NPU: (
        "differences",
        "ascend",
        "ascend_hf32",
        "allocator_settings",
        "ascend_api",
        "ascend_recurrent",
        "out_of_memory",
    ),
    Backend.MLU: ("differences", "out_of_memory"),
    Backend.XPU: ("allocator_settings", "out_of_memory"),
    Backend.MPS: ("mps", "mps_calls", "mps_operators", "initialized", "out_of_memory"),
    Backend.MUSA: ("initialized", "out_of_memory"),
    Backend.SIM: ("initialized",),
}


def install(target: Target, journal: Journal) -> None:
    for name in _MODULES.get(target.record.backend, ()):
        importlib.import_module(f".{name}", __package__).install(target, journal)
