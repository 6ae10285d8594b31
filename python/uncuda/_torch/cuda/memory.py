"""Memory counters and pools, where the back end has no twin of its own."""

from __future__ import annotations

import contextlib
import os
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.platform import system
from uncuda._base.release import torch_release
from uncuda.exceptions import UnsupportedError

from .devices import Devices

_POOLED_STATS = (
    "allocation",
    "segment",
    "inactive_split",
    "allocated_bytes",
    "reserved_bytes",
    "inactive_split_bytes",
    "requested_bytes",
    "active",
    "active_bytes",
)
_POOLS = ("all", "small_pool", "large_pool")
_FIELDS = ("current", "peak", "allocated", "freed")
_EVENT_STATS = (
    "num_alloc_retries",
    "num_ooms",
    "num_device_alloc",
    "num_device_free",
    "num_sync_all_streams",
)
# Inferred from when the change landed in PyTorch.
_HOST_STATS_RENAMED_IN = (2, 10)


def flatten(stats: dict[str, Any], prefix: str = "") -> OrderedDict[str, int]:
    flat: OrderedDict[str, int] = OrderedDict()
    for key, value in sorted(stats.items()):
        if isinstance(value, dict):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def empty_stats() -> dict[str, Any]:
    """The keys of CUDA's `memory_stats_as_nested_dict`, all zero."""
    return {
        **{name: {pool: dict.fromkeys(_FIELDS, 0) for pool in _POOLS} for name in _POOLED_STATS},
        **{f"oversize_{name}": dict.fromkeys(_FIELDS, 0) for name in ("allocations", "segments")},
        **dict.fromkeys(_EVENT_STATS, 0),
        "max_split_size": -1,
    }


def host_stats(counters: Sequence[int] = (0,) * 16) -> dict[str, Any]:
    """Four fields each, of the pinned blocks and bytes that are held, then of those in use."""
    names = ("allocations", "allocated_bytes", "active_requests", "active_bytes")
    if torch_release() < _HOST_STATS_RENAMED_IN:
        names = ("segment", "reserved_bytes", "allocation", "allocated_bytes")
    stats: dict[str, Any] = {
        name: dict(zip(_FIELDS, counters[4 * at :], strict=False)) for at, name in enumerate(names)
    }
    for call, field in (("alloc", "allocated"), ("free", "freed")):
        count = stats[f"num_host_{call}"] = stats[names[0]][field]
        stats[f"host_{call}_time"] = {"total": 0, "max": 0, "min": 0, "count": count, "avg": 0}
    return stats


def unrecorded_segments(target: Target, feature: str) -> list[Any]:
    if not target.is_host:
        raise target.unsupported(feature, "Use `torch.cuda.memory_stats()`.")
    log.warn_once("on the cpu back end a memory snapshot is empty; `--backend sim` records one")
    return []


def check_fraction(fraction: float) -> None:
    if not 0 <= fraction <= 1:
        raise ValueError(f"Invalid fraction value: {fraction}. Allowed range: 0~1")


class MemPool:
    """A pool only decides where tensors are placed, so this one can leave that as it is."""

    allocator: Any = None

    def __init__(
        self, allocator: Any = None, use_on_oom: bool = False, no_split: bool = False
    ) -> None:
        if allocator is not None:
            raise UnsupportedError(
                "torch.cuda.MemPool cannot take a CUDA allocator on this device. Leave it out."
            )
        self.id = torch.cuda.graph_pool_handle()
        self._users = 1

    def use_count(self) -> int:
        return self._users

    def snapshot(self, include_traces: bool = True) -> Any:
        return torch.cuda.memory_snapshot(self.id)


class Memory:
    """Methods named as in `torch.cuda` stand in for those functions."""

    MemPool = MemPool

    def __init__(self, target: Target, devices: Devices) -> None:
        self._target = target
        self._devices = devices
        self._peaks: dict[str, int] = {}
        self._fraction = 1.0
        self._raw_blocks: dict[int, Any] = {}

    def _read(self, counter: str) -> tuple[int, int]:
        twin = self._target.twin(counter)
        current = twin() if twin else 0
        self._peaks[counter] = max(current, self._peaks.get(counter, 0))
        return current, self._peaks[counter]

    def memory_allocated(self, device: Any = None) -> int:
        return self._read("memory_allocated")[0]

    def max_memory_allocated(self, device: Any = None) -> int:
        return self._read("memory_allocated")[1]

    def memory_reserved(self, device: Any = None) -> int:
        return self._read("memory_reserved")[0]

    def max_memory_reserved(self, device: Any = None) -> int:
        return self._read("memory_reserved")[1]

    def reset_peak_memory_stats(self, device: Any = None) -> None:
        self._peaks.clear()

    def reset_accumulated_memory_stats(self, device: Any = None) -> None:
        """The accumulated counters always read 0."""

    def empty_cache(self) -> None:
        if twin := self._target.twin("empty_cache"):
            twin()

    def memory_stats_as_nested_dict(self, device: Any = None) -> dict[str, Any]:
        stats = empty_stats()
        for name in ("allocated", "reserved"):
            current, peak = self._read(f"memory_{name}")
            stats[f"{name}_bytes"]["all"].update(current=current, peak=peak)
        return stats

    def memory_stats(self, device: Any = None) -> OrderedDict[str, int]:
        return flatten(self.memory_stats_as_nested_dict(device))

    def memory_summary(self, device: Any = None, abbreviated: bool = False) -> str:
        cuda = torch.cuda
        return (
            f"Memory of {self._devices.get_device_name(device)}, in bytes\n"
            f"allocated {cuda.memory_allocated(device)}, peak {cuda.max_memory_allocated(device)}\n"
            f"reserved {cuda.memory_reserved(device)}, peak {cuda.max_memory_reserved(device)}\n"
        )

    def mem_get_info(self, device: Any = None) -> tuple[int, int]:
        total = self._devices.get_device_properties(device).total_memory
        if self._target.is_host:
            return min(system.available_memory(), total), total
        return max(total - torch.cuda.memory_reserved(device), 0), total

    def device_memory_used(self, device: Any = None) -> int:
        free, total = torch.cuda.mem_get_info(self._devices.index_of(device))
        return total - free

    def list_gpu_processes(self, device: Any = None) -> str:
        index = self._devices.index_of(device)
        used = torch.cuda.memory_reserved(index) / 2**20
        return f"GPU:{index}\nprocess {os.getpid()} uses {used:.3f} MB GPU memory"

    def get_per_process_memory_fraction(self, device: Any = None) -> float:
        return self._fraction

    def set_per_process_memory_fraction(self, fraction: float, device: Any = None) -> None:
        check_fraction(fraction)
        if twin := self._target.twin("set_per_process_memory_fraction"):
            twin(float(fraction))
        self._fraction = float(fraction)

    def get_allocator_backend(self) -> str:
        return "native"

    def caching_allocator_disabled(self) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def caching_allocator_alloc(self, size: int, device: Any = None, stream: Any = None) -> int:
        """A stream that is given by its handle is taken to be the current one."""
        if size < 0:
            raise ValueError(f"Invalid memory size: {size}")
        own_stream = None if isinstance(stream, int) else stream
        with torch.cuda.device(self._devices.index_of(device)), torch.cuda.stream(own_stream):
            block = torch.empty(size, dtype=torch.uint8, device=self._target.device_type)
        self._raw_blocks[block.data_ptr()] = block
        return int(block.data_ptr())

    def caching_allocator_delete(self, mem_ptr: int) -> None:
        if self._raw_blocks.pop(mem_ptr, None) is None and mem_ptr:
            raise RuntimeError(f"invalid device pointer: {mem_ptr:#x}")

    @contextlib.contextmanager
    def use_mem_pool(self, pool: Any, device: Any = None) -> Iterator[None]:
        pool._users += 1
        try:
            yield
        finally:
            pool._users -= 1

    def memory_snapshot(self, mempool_id: Any = None, include_traces: bool = True) -> list[Any]:
        return unrecorded_segments(self._target, "torch.cuda.memory_snapshot")

    def host_memory_stats_as_nested_dict(self) -> dict[str, Any]:
        return host_stats()

    def host_memory_stats(self) -> OrderedDict[str, int]:
        return flatten(torch.cuda.host_memory_stats_as_nested_dict())

    def reset_peak_host_memory_stats(self) -> None:
        """The host's counters always read 0."""

    reset_accumulated_host_memory_stats = reset_peak_host_memory_stats
