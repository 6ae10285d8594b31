"""The compiled device's C interface. A process can load it once, and never unload it."""

from __future__ import annotations

import ctypes
from typing import Any

import torch

from uncuda._build.library import Library
from uncuda._torch.cuda.memory import EVENT_STATS, FIELDS, POOLED_STATS, POOLS
from uncuda.exceptions import BuildError

_UNCLAIMED = "privateuseone"

_WRAP_GENERATOR = "_Z17THPGenerator_WrapRKN2at9GeneratorE"


class SimLibrary(Library):
    is_registered = False

    def __init__(self, name: str, quiet: bool) -> None:
        """Register the device with torch as PrivateUse1, under `name`."""
        if (owner := torch._C._get_privateuse1_backend_name()) != _UNCLAIMED:
            raise BuildError(f"torch has one slot for such a device, and '{owner}' has taken it")
        super().__init__("sim", quiet)
        self.call("register")
        SimLibrary.is_registered = True
        torch.utils.rename_privateuse1_backend(name)

    def default_generator(self, device: int) -> Any:
        """torch has no Python call that gives a PrivateUse1 device's default generator."""
        wrap = ctypes.PyDLL(torch._C.__file__)[_WRAP_GENERATOR]
        generator = ctypes.py_object()
        self.call("default_generator", device, wrap, ctypes.byref(generator))
        return generator.value

    def memory_stats(self, device: int) -> dict[str, Any]:
        size = len(POOLED_STATS) * len(POOLS) * len(FIELDS) + len(EVENT_STATS)
        buffer = (ctypes.c_int64 * size)()
        self.call("memory_stats", device, buffer)
        numbers = iter(buffer[:])
        stats: dict[str, Any] = {
            name: {pool: {field: next(numbers) for field in FIELDS} for pool in POOLS}
            for name in POOLED_STATS
        }
        stats.update(zip(EVENT_STATS, numbers, strict=True))
        # No block ever waits for a stream, so what is active is what is allocated.
        return {**stats, "active": stats["allocation"], "active_bytes": stats["allocated_bytes"]}
