"""Tells the checks what a collective reads and writes, and in which stream.

NCCL runs an asynchronous one in a stream of its group's, for which `Work.wait` makes the current
stream wait. A wait in torch's C++ cannot be seen, so such a collective counts as ended at once.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import torch
import torch.distributed as dist

from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._torch.collectives import operators
from uncuda._torch.collectives.transport import Pollable, tensors_in
from uncuda._torch.redirect import routes

from ..native import SimLibrary
from ..streams import ExternalStream
from . import nccl_rules

Function = Callable[..., Any]

# Beyond those of torch's pool.
_stream_numbers = itertools.count(1000)


@dataclasses.dataclass
class _Call:
    """Of one of `torch.distributed`'s functions."""

    is_asynchronous: bool
    ended: Any = None


_call: ContextVar[_Call | None] = ContextVar("call", default=None)


def _sides(name: str, group: Any, operands: Any, rest: Any) -> tuple[list[Any], list[Any]]:
    """What it reads, and what it writes."""
    first, others = tensors_in(operands[0]), tensors_in(operands[1:])
    only_reads = (
        name == "send"
        or (name == "broadcast_" and rest[0] == group.rank())
        or (name == "reduce_" and rest[1] != group.rank())
    )
    return (first, []) if only_reads else (others, first)


class _Order:
    def __init__(self, library: SimLibrary) -> None:
        self._library = library
        self._streams: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._ends: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

    def _note(self, name: str, group: Any, read: list[Any], written: list[Any]) -> None:
        call, device = _call.get(), [*written, *read][0].device
        current = torch.cuda.current_stream(device)
        own = ExternalStream(self._streams.setdefault(group, next(_stream_numbers)), device)
        label = f"the collective {name.strip('_')}"
        with torch.utils._python_dispatch._disable_current_modes():
            if call is not None and call.is_asynchronous:
                own.wait_stream(current)
                with own:
                    torch.ops._uncuda.note_work(label, read, written)
                for tensor in (*read, *written):
                    tensor.record_stream(own)
                call.ended = torch.Event(device)
                call.ended.record(own)
                return
            current.wait_stream(own)
            torch.ops._uncuda.note_work(label, read, written)
            if call is None:
                current.query()

    @contextlib.contextmanager
    def watch(self, name: str, group: Any, operands: Any, rest: Any) -> Iterator[None]:
        read, written = (
            [one for one in side if one.device.type == "sim" and not one.is_sparse]
            for side in _sides(name, group, operands, rest)
        )
        if name == "barrier":
            self._library.call("settle_checks")
        elif read or written:
            self._note(name, group, read, written)
        yield

    def following(self, always_asynchronous: bool, original: Function) -> Function:
        signature = inspect.signature(original)

        def collective(*args: Any, **kwargs: Any) -> Any:
            if _call.get() is not None:
                return original(*args, **kwargs)
            is_asynchronous = always_asynchronous or signature.bind(*args, **kwargs).arguments.get(
                "async_op", False
            )
            token = _call.set(call := _Call(is_asynchronous))
            try:
                work = original(*args, **kwargs)
            finally:
                _call.reset(token)
            if call.ended is not None and type(work) in (dist.Work, Pollable):
                self._ends[work] = call.ended
            elif call.ended is not None:
                call.ended.query()
            return work

        return collective

    def waiting(self, is_for_stream: bool, original: Function) -> Function:
        def method(work: Any, *args: Any, **kwargs: Any) -> Any:
            if (ended := self._ends.get(work)) is not None:
                if is_for_stream:
                    ended.wait(torch.cuda.current_stream(ended.device))
                elif not torch.cuda.is_current_stream_capturing():
                    ended.query()
            return original(work, *args, **kwargs)

        return method


@contextlib.contextmanager
def _paused(library: SimLibrary, *_: Any) -> Iterator[None]:
    """Ours are made of copies, which NCCL's are not."""
    library.call("pause_checks", 1)
    try:
        yield
    finally:
        library.call("pause_checks", -1)


def _follow_order(library: SimLibrary, journal: Journal) -> None:
    order, c10d = _Order(library), dist.distributed_c10d
    operators.watchers.append(order.watch)
    for name in c10d.__all__:
        function, is_started = getattr(c10d, name, None), name in ("isend", "irecv")
        if type(function) is FunctionType and (
            is_started or "async_op" in inspect.signature(function).parameters
        ):
            routes.wrap(journal, c10d, name, None, functools.partial(order.following, is_started))
    for kind in (dist.Work, Pollable):
        for name in {"wait", "is_completed", "get_future", "boxed"} & vars(kind).keys():
            journal.set(kind, name, order.waiting(name == "wait", getattr(kind, name)))


def install(target: Target, library: SimLibrary, journal: Journal) -> None:
    journal.on_undo(operators.watchers.clear)
    if target.options.strict:
        operators.watchers.append(nccl_rules.NcclRules(target.options.no_compute).watch)
        nccl_rules.send_objects_by_the_device(journal)
    if target.options.sanitize:
        _follow_order(library, journal)
    operators.watchers.append(functools.partial(_paused, library))
