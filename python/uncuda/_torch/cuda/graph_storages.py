"""The memory that a recorded CUDA graph works in.

A real graph reuses the memory of results that the program dropped during the capture. So the steps
do not hold such results: each gets a storage that has memory only between its first and last use.

A strict virtual GPU goes further. As on a card, its steps know results only by their addresses in
the graph's pool, so that graphs which share a pool can overwrite each other's.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

Step = Callable[[], object]


def storage_of(tensor: Any) -> Any:
    if tensor.layout is not torch.strided:
        tensor = tensor._values() if tensor.is_sparse else tensor.values()
    return tensor.untyped_storage()


@dataclass
class _Use:
    #: It also keeps the address, which is the key, from going to another storage.
    storage: StorageWeakRef
    device: Any
    is_result: bool
    first_step: int
    last_step: int = 0
    most_bytes: int = 0
    #: Tensors that have no storage yet, each with its offset, shape and strides.
    waiting: list[tuple[Any, tuple[Any, ...]]] = field(default_factory=list)
    #: A storage for the same bytes that leaves their block free to be used again, if there is one.
    memory: Any = None

    def alive(self) -> Any:
        return torch.UntypedStorage._new_with_weak_ptr(self.storage.cdata)

    def bind(self, storage: Any) -> None:
        for alias, layout in self.waiting:
            with torch.inference_mode(alias.is_inference()):
                alias.set_(storage, *layout)

    def follow(self) -> None:
        """Here a storage moves when it is shared with another process, which CUDA's does not."""
        storage = self.alive()
        is_whole = storage is not None and storage.nbytes() >= self.most_bytes
        if is_whole and storage.data_ptr() != self.memory.data_ptr():
            self.memory = storage
            self.bind(storage)


@contextlib.contextmanager
def regrown(sizes: list[tuple[Any, int]]) -> Iterator[None]:
    """A real graph keeps its addresses when a storage is shrunk, as FSDP's are after each use."""
    with contextlib.ExitStack() as shrink:
        for storage, size in sizes:
            if storage.nbytes() < size:
                shrink.callback(storage.resize_, storage.nbytes())
                storage.resize_(size)
        yield


class Storages:
    def __init__(self, device_type: str) -> None:
        self._device_type = device_type
        self._uses: dict[int, _Use] = {}
        self._graph_memory = getattr(getattr(torch, device_type), "_graph_memory", None)

    def _is_plain(self, tensor: Any) -> bool:
        is_dense = tensor.layout is torch.strided and not (tensor.is_quantized or tensor.is_nested)
        return is_dense and tensor.device.type == self._device_type

    def _memory_of(self, tensor: Any, is_result: bool) -> Any:
        if self._graph_memory is None or not self._is_plain(tensor):
            return None
        memory = self._graph_memory(tensor.data, is_result)
        return None if memory is None else memory.untyped_storage()

    def note(self, tensor: Any, step: int, is_result: bool = False) -> None:
        storage = storage_of(tensor)
        if (use := self._uses.get(storage._cdata)) is None:
            use = _Use(StorageWeakRef(storage), tensor.device, is_result, step)
            use.memory = self._memory_of(tensor, is_result)
            self._uses[storage._cdata] = use
        elif use.memory is not None and use.memory.data_ptr() != storage.data_ptr():
            use.memory = None
        use.last_step, use.most_bytes = step, max(use.most_bytes, storage.nbytes())

    def _is_result(self, tensor: Any) -> bool:
        """That of an earlier graph counts too, if it has an address in a pool."""
        key = storage_of(tensor)._cdata
        if key not in self._uses and self._memory_of(tensor, False) is not None:
            self.note(tensor, 0, is_result=True)
        return key in self._uses and self._uses[key].is_result

    def alias(self, tensor: Any) -> Any:
        """For a step to hold, since the program may point its own tensor elsewhere."""
        alias = tensor.data
        if self._is_plain(tensor) and self._is_result(tensor):
            layout = (tensor.storage_offset(), tensor.shape, tensor.stride())
            with torch.inference_mode(alias.is_inference()):
                self._uses[storage_of(tensor)._cdata].waiting.append((alias.set_(), layout))
        return alias

    def settle(self, steps: list[Step]) -> tuple[list[Step], list[tuple[Any, int]]]:
        """Give every alias its storage. Returns the steps to replay, and sizes for `regrown`."""
        around = [[step] for step in steps]
        kept = []
        for use in self._uses.values():
            storage = use.alive()
            if use.memory is not None:
                if storage is not None and steps:
                    around[0].insert(0, use.follow)
                storage = use.memory
            elif storage is not None:
                kept.append((storage, use.most_bytes))
            elif use.waiting:
                storage = torch.empty(0, dtype=torch.uint8, device=use.device).untyped_storage()
                around[use.first_step].insert(0, functools.partial(storage.resize_, use.most_bytes))
                around[use.last_step].append(functools.partial(storage.resize_, 0))
            else:
                continue
            with regrown([(storage, use.most_bytes)]):
                use.bind(storage)
        return [step for group in around for step in group], kept
