"""Streams and events for devices on which work runs in program order."""

from __future__ import annotations

import ctypes
import functools
import itertools
import threading
import time
from collections.abc import Callable
from typing import Any

import torch

from uncuda._backends.target import Target
from uncuda._base import log

from . import graphs

_IPC_HANDLE_BYTES = 64
_stream_ids = itertools.count(1)
_current = threading.local()


def _device(device: Any) -> Any:
    return torch.device("cuda", torch.cuda._get_device_index(device, optional=True))


class InOrder:
    """What a stream does on a device where earlier work always comes first."""

    device_index: int
    stream_id: int

    def wait_event(self, event: Any) -> None:
        """There is nothing to wait for."""

    def wait_stream(self, stream: Any) -> None:
        """There is nothing to wait for."""

    def record_event(self, event: Any = None) -> Any:
        event = Event() if event is None else event
        event.record(self)
        return event

    def is_capturing(self) -> bool:
        is_current = self.stream_id == torch.cuda.current_stream(self.device_index).stream_id
        return is_current and bool(torch.cuda.is_current_stream_capturing())

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.stream_id)

    def __repr__(self) -> str:
        return (
            f"<torch.cuda.Stream device=cuda:{self.device_index} cuda_stream={self.stream_id:#x}>"
        )


class Stream(InOrder):
    """For a device of which torch keeps no streams."""

    #: CUDA's number in torch.
    device_type = 1

    def __init__(self, device: Any = None, priority: int = 0, **kwargs: Any) -> None:
        device = kwargs.get("device_index", device)
        self.device = _device(device)
        self.device_index = torch.cuda._get_device_index(device, optional=True)
        self.priority = priority
        self.stream_id = kwargs["stream_id"] if "stream_id" in kwargs else next(_stream_ids)
        self.cuda_stream = self.stream_id
        self._entered: list[Selection] = []

    def synchronize(self) -> None:
        torch.cuda.synchronize(self.device_index)

    def query(self) -> bool:
        self.synchronize()
        return True

    def __enter__(self) -> Stream:
        self._entered.append(Selection(self))
        self._entered[-1].__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._entered.pop().__exit__()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[int, int]:
        return self.device_index, self.stream_id


class ExternalStream(Stream):
    """A handle is only a stream's number here."""

    def __init__(self, stream_ptr: int, device: Any = None) -> None:
        super().__init__(device, stream_id=stream_ptr)


def _vendors_external_stream(target: Target) -> type:
    """For a vendor that has streams, but no class for those that it did not make."""

    def __new__(cls: type, stream_ptr: int, device: Any = None) -> Any:
        if (adopt := target.twin("get_stream_from_external")) is None:
            advice = "Its adapter cannot take over a stream's handle; use `torch.cuda.Stream()`."
            raise target.unsupported("torch.cuda.ExternalStream", advice)
        return adopt(stream_ptr, torch.cuda._get_device_index(device, optional=True))

    return type("ExternalStream", (target.twin("Stream"),), {"__new__": __new__})


def _vendors_default_stream(target: Target) -> Callable[..., Any]:
    """For a vendor that has streams, but no name for the one that every thread starts on."""

    @functools.cache
    def first_stream(index: int) -> Any:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as new_thread:
            return new_thread.submit(target.twin("current_stream"), index).result()

    return lambda device=None: first_stream(torch.cuda._get_device_index(device, optional=True))


def get_stream_from_external(data_ptr: int, device: Any = None) -> Any:
    return torch.cuda.ExternalStream(data_ptr, device)


class _TimingError(ValueError, RuntimeError):
    """Releases of torch differ in which of the two they raise."""


class Event:
    device: Any = None

    def __init__(
        self,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
        external: bool = False,
    ) -> None:
        self.cuda_event = 0
        self._enable_timing = enable_timing
        self._interprocess = interprocess
        self._recorded_at: float | None = None

    def record(self, stream: Stream | None = None) -> None:
        stream = stream or torch.cuda.current_stream()
        if self.device not in (None, stream.device):
            log.warn_that_cuda_refuses("an event is recorded on a second device")
        self.device = stream.device
        self.cuda_event = id(self)
        self._take_place_in(stream)
        self._recorded_at = time.perf_counter()
        graphs.repeat_at_replay(lambda: self.record(stream))

    def _take_place_in(self, stream: Any) -> None:
        stream.synchronize()

    @property
    def event_id(self) -> int:
        return self.cuda_event

    def ipc_handle(self) -> bytes:
        """Work is done by the time it is recorded, so another process needs to be told nothing."""
        if not self._interprocess:
            raise RuntimeError("Only an event made with 'interprocess=True' has an IPC handle.")
        return bytes(_IPC_HANDLE_BYTES)

    @classmethod
    def from_ipc_handle(cls, device: Any, handle: bytes) -> Event:
        event = cls(interprocess=True)
        event.device = _device(device)
        return event

    def __repr__(self) -> str:
        return f"<torch.cuda.Event {hex(self.cuda_event) if self.cuda_event else 'uninitialized'}>"

    def wait(self, stream: Stream | None = None) -> None:
        """Recording has waited already."""

    def synchronize(self) -> None:
        """Recording has waited already."""

    def query(self) -> bool:
        return True

    def elapsed_time(self, end_event: Event) -> float:
        if not (self._enable_timing and end_event._enable_timing):
            raise _TimingError("Both events must be created with argument 'enable_timing=True'.")
        if self._recorded_at is None or end_event._recorded_at is None:
            raise _TimingError("Both events must be recorded before calculating elapsed time.")
        if self.device != end_event.device:
            log.warn_that_cuda_refuses("the time is taken between events of two devices")
        return (end_event._recorded_at - self._recorded_at) * 1000


class Selection:
    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream

    def __enter__(self) -> None:
        if self.stream is not None:
            self._previous = tuple(map(torch.cuda.current_stream, (self.stream.device_index, None)))
            torch.cuda.set_stream(self.stream)

    def __exit__(self, *exception: object) -> None:
        if self.stream is not None:
            for stream in self._previous:
                torch.cuda.set_stream(stream)


class StreamContext(Selection):
    """Not what `stream()` returns: Dynamo takes any instance of this to hold a real stream."""


def default_stream(device: Any = None) -> Stream:
    return Stream(device, stream_id=0)


def current_stream(device: Any = None) -> Stream:
    index = torch.cuda._get_device_index(device, optional=True)
    return vars(_current).get(str(index)) or default_stream(index)


def set_stream(stream: Stream | None) -> None:
    if stream is not None:
        torch.cuda._exchange_device(stream.device_index)
        vars(_current)[str(stream.device_index)] = stream


class Streams:
    """Attributes named as in `torch.cuda` stand in for those."""

    Stream = Stream
    ExternalStream = ExternalStream
    get_stream_from_external = staticmethod(get_stream_from_external)
    Event = Event
    StreamContext = StreamContext
    stream = Selection
    default_stream = staticmethod(default_stream)
    current_stream = staticmethod(current_stream)
    set_stream = staticmethod(set_stream)

    def __init__(self, target: Target) -> None:
        if target.record.mirrors_cuda and target.twin("Stream") is not None:
            vars(self).update(
                ExternalStream=_vendors_external_stream(target),
                default_stream=_vendors_default_stream(target),
            )
        self._sync_debug_mode = 0
        vars(_current).clear()

    def get_sync_debug_mode(self) -> int:
        return self._sync_debug_mode

    def set_sync_debug_mode(self, debug_mode: int | str) -> None:
        names = ("default", "warn", "error")
        if debug_mode not in (*names, 0, 1, 2):
            raise RuntimeError(f"invalid value of debug_mode, expected one of {names}")
        self._sync_debug_mode = (
            names.index(debug_mode) if isinstance(debug_mode, str) else debug_mode
        )
