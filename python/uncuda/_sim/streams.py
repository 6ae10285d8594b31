"""`torch.cuda`'s stream interface over torch's generic streams and events."""

from __future__ import annotations

from typing import Any

import torch


def _device(device: Any) -> Any:
    device_type = torch._C._get_privateuse1_backend_name()
    return torch.device(device_type, getattr(torch, device_type)._index_of(device))


class Stream(torch.Stream):
    def __new__(cls, device: Any = None, priority: int = 0, **identity: Any) -> Stream:
        if identity:
            stream = super().__new__(cls, **identity)
        else:
            stream = super().__new__(cls, _device(device), priority=priority)
        stream.priority = priority
        return stream

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -1

    def record_event(self, event: Any = None) -> Any:
        event = Event() if event is None else event
        event.record(self)
        return event

    def wait_event(self, event: Any) -> None:
        event.wait(self)

    def __repr__(self) -> str:
        return (
            f"<torch.cuda.Stream device=cuda:{self.device_index} cuda_stream={self.stream_id:#x}>"
        )


class Event(torch.Event):
    def __new__(
        cls,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
        external: bool = False,
    ) -> Event:
        event = super().__new__(cls, _device(None), enable_timing=enable_timing)
        event._timed = enable_timing
        return event

    def record(self, stream: Any = None) -> None:
        super().record(current_stream() if stream is None else stream)

    def wait(self, stream: Any = None) -> None:
        super().wait(current_stream() if stream is None else stream)

    def elapsed_time(self, end_event: Event) -> float:
        if not (self._timed and getattr(end_event, "_timed", True)):
            raise RuntimeError("Both events must be created with argument 'enable_timing=True'.")
        return float(super().elapsed_time(end_event))


def _with_id(like: Any, stream_id: int) -> Stream:
    return Stream(stream_id=stream_id, device_index=like.device_index, device_type=like.device_type)


def current_stream(device: Any = None) -> Stream:
    current = torch._C._accelerator_getStream(_device(device).index)
    return _with_id(current, current.stream_id)


def default_stream(device: Any = None) -> Stream:
    return _with_id(current_stream(device), 0)


def set_stream(stream: Any) -> None:
    if stream is not None:
        torch._C._accelerator_setStream(stream)
