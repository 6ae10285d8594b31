"""Work runs as it is issued, so a stream is only a number."""

from __future__ import annotations

import threading
from typing import Any, ClassVar

import torch

from ..._missing import refuse_member, refuse_other_names
from .device import current


class _Entered(threading.local):
    def __init__(self) -> None:
        self.streams: list[ExternalStream] = [Stream.null]


class ExternalStream:
    done = True

    def __init__(self, ptr: int, device_id: int = -1) -> None:
        self.ptr, self.device_id = ptr, device_id

    def __enter__(self) -> ExternalStream:
        _entered.streams.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        _entered.streams.pop()

    def use(self) -> ExternalStream:
        _entered.streams[-1] = self
        return self

    def synchronize(self) -> None:
        """Nothing is outstanding."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ExternalStream) and other.ptr == self.ptr

    def __hash__(self) -> int:
        return self.ptr

    def __getattr__(self, name: str) -> Any:
        refuse_member("cupy.cuda.Stream", name)


class Stream(ExternalStream):
    null: ClassVar[Stream]

    def __init__(self, null: bool = False, non_blocking: bool = False, ptds: bool = False) -> None:
        super().__init__(0 if null or ptds else torch.Stream(current()).stream_id)

    @staticmethod
    def from_external(obj: Any) -> ExternalStream:
        return ExternalStream(obj.cuda_stream)


Stream.null = Stream(null=True)
_entered = _Entered()


def get_current_stream(device_id: int = -1) -> ExternalStream:
    return _entered.streams[-1]


refuse_other_names(globals())
