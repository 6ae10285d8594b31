"""The memory functions of `torch.sim`."""

from __future__ import annotations

import functools
import os
from typing import Any

from uncuda._base import log
from uncuda._torch.cuda import memory

from .native import SimLibrary
from .streams import index_of

_VARIABLES = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")


class Memory:
    def __init__(self, library: SimLibrary) -> None:
        self._library = library
        self._capacity = 0
        self._fractions: dict[int, float] = {}
        self._settings = ""

    def _reset(self, capacity: int) -> None:
        self._capacity = capacity
        self._fractions.clear()
        self._settings = ""

    def memory_stats_as_nested_dict(self, device: Any = None) -> dict[str, Any]:
        stats = memory.empty_stats()
        for name, value in self._library.memory_stats(index_of(device)).items():
            *groups, field = name.split(".")
            functools.reduce(dict.__getitem__, groups, stats)[field] = value
        stats["max_split_size"] = self._library.allocator_settings()["max_split_size"]
        return stats

    def memory_stats(self, device: Any = None) -> dict[str, int]:
        return memory.flatten(self.memory_stats_as_nested_dict(device))

    def _bytes(self, kind: str, field: str, device: Any = None) -> int:
        return self._library.memory_stat(index_of(device), f"{kind}_bytes.all.{field}")

    memory_allocated = functools.partialmethod(_bytes, "allocated", "current")
    max_memory_allocated = functools.partialmethod(_bytes, "allocated", "peak")
    memory_reserved = functools.partialmethod(_bytes, "reserved", "current")
    max_memory_reserved = functools.partialmethod(_bytes, "reserved", "peak")

    def mem_get_info(self, device: Any = None) -> tuple[int, int]:
        return max(self._capacity - self._memory_in_use(device), 0), self._capacity

    def _memory_in_use(self, device: Any = None) -> int:
        """With what extensions took through cudaMalloc."""
        return self._library.numbers("card_use", 2, index_of(device))[0]

    def reset_peak_memory_stats(self, device: Any = None) -> None:
        self._library.call("reset_peaks", index_of(device))

    def reset_accumulated_memory_stats(self, device: Any = None) -> None:
        self._library.call("reset_totals", index_of(device))

    def empty_cache(self) -> None:
        self._library.call("empty_cache")

    def get_per_process_memory_fraction(self, device: Any = None) -> float:
        return self._fractions.get(index_of(device), 1.0)

    def set_per_process_memory_fraction(self, fraction: float, device: Any = None) -> None:
        memory.check_fraction(fraction)
        if not isinstance(fraction, float):
            log.warn_that_cuda_refuses("Invalid type for fraction; it must be a float", TypeError)
        self._library.call("set_memory_fraction", index_of(device), float(fraction))
        self._fractions[index_of(device)] = float(fraction)

    def host_memory_stats_as_nested_dict(self) -> dict[str, Any]:
        return memory.host_stats(self._library.numbers("pinned_stats", 16))

    def reset_peak_host_memory_stats(self) -> None:
        self._library.call("reset_pinned_stats", True, False)

    def reset_accumulated_host_memory_stats(self) -> None:
        self._library.call("reset_pinned_stats", False, True)

    def _host_emptyCache(self) -> None:
        self._library.call("empty_pinned_cache")

    def _cuda_clearCublasWorkspaces(self) -> None:
        self._library.call("release_workspaces")

    def _cuda_cudaCachingAllocator_set_allocator_settings(self, settings: str) -> None:
        self._library.check_ignored_settings(settings.encode())
        self._library.call("update_allocators", settings.encode())
        self._settings = settings

    def _accelerator_getAllocatorSettings(self) -> str:
        return self._settings or next(filter(None, map(os.environ.get, _VARIABLES)), "")
