"""Device tensors in several processes. As with CUDA's IPC, all of them share the memory.

A storage that is sent, or marked for a fork to inherit, moves into a region of shared memory. A
region holds many storages and costs one descriptor; it goes when the last of them does.
"""

from __future__ import annotations

import contextlib
import os
import struct
import tempfile
import threading
from collections.abc import Callable
from multiprocessing.reduction import DupFd
from types import SimpleNamespace
from typing import Any

import torch
from torch.multiprocessing import reductions

from uncuda._base.journal import Journal
from uncuda._torch.redirect import routes

_ALIGNMENT = 512
# Only the pages in use cost memory, but one storage keeps its dead neighbours' pages too.
_SMALLEST_REGION = 32 << 20
_STORAGES_PER_REGION = 16
_LARGEST_SPARE = 1 << 30
_LARGEST_KEPT = 256 << 20
# A process, its descriptor of a region, and that file's identity, in the 64 bytes of CUDA's handle.
_HANDLE = struct.Struct("4Q32x")


def as_bytes(storage: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


class _Region:
    """Pickles as its host storage, and so once in a message. It does not keep that alive."""

    def __init__(self, memory: Any) -> None:
        self.start, self.size = memory.data_ptr(), memory.nbytes()
        self._reference = reductions.StorageWeakRef(memory)

    def memory(self) -> Any:
        """None once it has gone."""
        return torch.UntypedStorage._new_with_weak_ptr(self._reference.cdata)

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive_region, (DupFd(self.memory()._get_shared_fd()), self.size)


def _new_memory(size: int) -> Any:
    """A memory file is not limited by the size of /dev/shm, which is small in containers.

    macOS has none. Its shared memory would not do either, having no inode to be known by.
    """
    with (
        open(os.memfd_create("uncuda"), "r+b", buffering=0)
        if hasattr(os, "memfd_create")
        else tempfile.TemporaryFile(buffering=0)
    ) as file:
        file.truncate(size)
        return torch.UntypedStorage._new_shared_fd_cpu(file.fileno(), size)


class _Regions:
    def __init__(self) -> None:
        self._by_file: dict[Any, _Region] = {}
        self.start_afresh()

    def start_afresh(self) -> None:
        """A forked process must not hand out the same space as its parent."""
        self._lock = threading.RLock()
        self._current: _Region | None = None
        self._used = 0
        self._kept: Any = None

    def add(self, memory: Any) -> _Region:
        with self._lock:
            key = reductions.fd_id(memory._get_shared_fd())
            self._by_file = {k: r for k, r in self._by_file.items() if r.memory() is not None}
            reductions.shared_cache[key] = reductions.StorageWeakRef(memory)
            return self._by_file.setdefault(key, _Region(memory))

    def _find_room(self, size: int) -> tuple[_Region, Any, int]:
        region, offset = self._current, self._used
        memory = region.memory() if region else None
        if region is None or memory is None or offset + size > region.size:
            spare = min(size * (_STORAGES_PER_REGION - 1), _LARGEST_SPARE)
            memory = _new_memory(max(size + spare, _SMALLEST_REGION))
            region, offset = self.add(memory), 0
            # Or a sender that drops what it sends would open a region for each message.
            self._kept = memory if region.size <= _LARGEST_KEPT else None
        self._current, self._used = region, offset + size + -size % _ALIGNMENT
        return region, memory, offset

    def share(self, storage: Any) -> tuple[_Region, int]:
        """Move a storage that is not empty into a region, unless it is in one. Say where it is."""
        with self._lock:
            address = storage.data_ptr()
            for region in self._by_file.values():
                if 0 <= address - region.start < region.size and region.memory() is not None:
                    return region, address - region.start
            region, memory, offset = self._find_room(storage.nbytes())
            tensor = as_bytes(storage)
            window = torch.ops._uncuda.host_window(as_bytes(memory), offset, storage.nbytes())
            torch.ops._uncuda.follow(tensor, window.copy_(tensor))
            return region, offset


_regions = _Regions()
os.register_at_fork(after_in_child=_regions.start_afresh)


def _receive_region(descriptor: Any, size: int) -> Any:
    memory = reductions.rebuild_storage_fd(torch.UntypedStorage, descriptor, size)
    _regions.add(memory)
    return memory


def _receive(memory: Any, offset: int, size: int, index: int) -> Any:
    window = torch.ops._uncuda.host_window(as_bytes(memory), offset, size)
    return torch.ops._uncuda.adopt(window, index).untyped_storage()


def _receive_empty(index: int) -> Any:
    return torch.ops._uncuda.adopt(as_bytes(torch.UntypedStorage()), index).untyped_storage()


def _share_cuda(storage: Any) -> tuple[Any, ...]:
    """CUDA's eight fields. Nothing counts references, and there is no event to wait for."""
    if storage.nbytes() == 0:
        return storage.device.index, None, 0, 0, None, 0, None, False
    region, offset = _regions.share(storage)
    descriptor = region.memory()._get_shared_fd()
    handle = _HANDLE.pack(os.getpid(), descriptor, *reductions.fd_id(descriptor))
    return storage.device.index, handle, storage.nbytes(), offset, b"", 0, b"", False


def _open_shared_cuda(index: int, handle: bytes, size: int, offset: int, *unused: Any) -> Any:
    process, descriptor, *identity = _HANDLE.unpack(handle)
    path = f"/proc/{process}/fd/{descriptor}"
    # The number may have gone to another file, which must not even be opened.
    with contextlib.suppress(OSError):
        if [(found := os.stat(path)).st_ino, found.st_dev] == identity:
            opened = SimpleNamespace(detach=lambda: os.open(path, os.O_RDWR))
            return _receive(_receive_region(opened, found.st_size), offset, size, index)
    raise RuntimeError(
        "CUDA error: invalid resource handle. The process that shared this storage must keep "
        "it, and run as the same user."
    )


def install(device_type: str, journal: Journal) -> None:
    def reduce_storage(storage: Any) -> Any:
        if storage.nbytes() == 0:
            return _receive_empty, (storage.device.index,)
        return _receive, (*_regions.share(storage), storage.nbytes(), storage.device.index)

    def share_memory_(storage: Any) -> Any:
        if storage.nbytes() > 0:
            _regions.share(storage)
        return storage

    def on_the_device(ours: Callable[[Any], Any]) -> Callable[..., Any]:
        return lambda original: (
            lambda storage: (ours if storage.device.type == device_type else original)(storage)
        )

    def share_cuda(storage: Any) -> tuple[Any, ...]:
        if storage.device.type != device_type:
            raise RuntimeError("_share_cuda_: only available on CUDA")
        return _share_cuda(storage)

    journal.on_undo(_regions.start_afresh)
    journal.set(torch.UntypedStorage, "_share_cuda_", share_cuda)
    journal.set(torch.UntypedStorage, "_new_shared_cuda", staticmethod(_open_shared_cuda))
    for owner, name, ours in (
        (reductions, "reduce_storage", reduce_storage),
        (torch.UntypedStorage, "share_memory_", share_memory_),
        # CUDA's answer, since any of its memory can be sent.
        (torch.UntypedStorage, "is_shared", routes.returning(True)),
    ):
        routes.wrap(journal, owner, name, None, on_the_device(ours))
