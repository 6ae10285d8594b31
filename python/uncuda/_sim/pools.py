"""Private memory pools, in the allocator model."""

from __future__ import annotations

import contextlib
import ctypes
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

from uncuda._torch.cuda import memory

from .native import SimLibrary
from .streams import index_of

PoolId = tuple[int, int]
# `Diverted` in src/sim/gpu_memory.h.
_EVERYONE, _THIS_THREAD, _THIS_STREAM = range(3)


class _Functions(NamedTuple):
    allocate: Any
    free: Any


class CUDAPluggableAllocator:
    """For a `MemPool`. Its library gets the memory from uncuda's CUDA runtime, or from the host."""

    def __init__(self, path_to_so_file: str, alloc_fn_name: str, free_fn_name: str) -> None:
        library = ctypes.CDLL(path_to_so_file)
        self._allocator = _Functions(library[alloc_fn_name], library[free_fn_name])

    def allocator(self) -> _Functions:
        return self._allocator


class Pools:
    """The methods, and the two classes, become members of the device module."""

    CUDAPluggableAllocator = CUDAPluggableAllocator

    def __init__(self, library: SimLibrary) -> None:
        self._library = library
        self.MemPool = type("MemPool", (_MemPool,), {"_pools": self})

    def _count_users(self, device: int, pool: PoolId, change: int) -> int:
        users = ctypes.c_int64()
        self._library.call("count_pool_users", device, *pool, change, ctypes.byref(users))
        return users.value

    def _divert(self, device: int, pool: PoolId, who: int) -> None:
        self._count_users(device, pool, 1)
        self._library.call("divert_to_pool", device, *pool, who)

    def _open(self, device: int, pool: PoolId, lends: bool, splits: bool) -> None:
        self._count_users(device, pool, 1)
        self._library.call("set_pool_options", device, *pool, lends, splits)

    def _close(self, device: int, pool: PoolId) -> None:
        # A later activation may have fewer devices.
        with contextlib.suppress(RuntimeError):
            self._library.call("set_pool_options", device, *pool, False, True)
            self._count_users(device, pool, -1)
            self._library.call("empty_pool", *pool)

    def _cuda_beginAllocateToPool(self, device: int, mempool_id: PoolId) -> None:
        self._divert(device, mempool_id, _EVERYONE)

    def _cuda_beginAllocateCurrentThreadToPool(self, device: int, mempool_id: PoolId) -> None:
        self._divert(device, mempool_id, _THIS_THREAD)

    def _cuda_beginAllocateCurrentStreamToPool(self, device: int, mempool_id: PoolId) -> None:
        self._divert(device, mempool_id, _THIS_STREAM)

    def _cuda_endAllocateToPool(self, device: int, mempool_id: PoolId) -> None:
        self._library.call("end_diversion", device, *mempool_id)

    def _cuda_releasePool(self, device: int, mempool_id: PoolId) -> None:
        self._count_users(device, mempool_id, -1)

    @contextlib.contextmanager
    def use_mem_pool(self, pool: Any, device: Any = None) -> Iterator[None]:
        index = index_of(device)
        self._cuda_beginAllocateCurrentThreadToPool(index, pool.id)
        try:
            yield
        finally:
            self._cuda_endAllocateToPool(index, pool.id)
            self._cuda_releasePool(index, pool.id)


class _MemPool(memory.MemPool):
    _pools: Pools

    def __init__(
        self, allocator: Any = None, use_on_oom: bool = False, no_split: bool = False
    ) -> None:
        super().__init__(None if isinstance(allocator, _Functions) else allocator)
        self._device = index_of()
        self._pools._open(self._device, self.id, bool(use_on_oom), not no_split)
        if allocator is not None:
            self.allocator = allocator
            self._pools._library.call("set_pool_allocator", self._device, *self.id, *allocator)
        weakref.finalize(self, self._pools._close, self._device, self.id).atexit = False

    def use_count(self) -> int:
        return self._pools._count_users(self._device, self.id, 0)
