"""Addresses of memory that something else owns."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..._missing import refuse_member, refuse_other_names


class UnownedMemory(NamedTuple):
    ptr: int
    size: int
    owner: Any
    device_id: int = -1


class MemoryPointer:
    def __init__(self, mem: UnownedMemory, offset: int) -> None:
        self.mem, self.ptr = mem, mem.ptr + offset

    def __int__(self) -> int:
        return self.ptr

    def __getattr__(self, name: str) -> Any:
        refuse_member("cupy.cuda.MemoryPointer", name)


refuse_other_names(globals())
