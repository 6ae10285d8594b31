"""Lets the device see the waits of streams, events and graphs, which otherwise do nothing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from uncuda._base.journal import Journal
from uncuda._torch.cuda import graphs
from uncuda._torch.cuda.graph_recorder import Recorder

from ..native import SimLibrary
from ..streams import Event, Stream


def _wait(event: Any, stream: Any = None) -> None:
    torch.Event.wait(event, stream or torch.cuda.current_stream())


def _follow_captures(library: SimLibrary, journal: Journal) -> None:
    """A real capture runs nothing, so what ours runs is ordered with all before and after it."""
    begin, end = graphs.CUDAGraph.capture_begin, graphs.CUDAGraph.capture_end
    put_back: Callable[[Recorder], None] = Recorder.put_back

    def capture_begin(self: graphs.CUDAGraph, *args: Any, **kwargs: Any) -> None:
        begin(self, *args, **kwargs)
        library.call("settle_checks")
        library.call("set_capturing", True)

    def capture_end(self: graphs.CUDAGraph) -> None:
        library.call("set_capturing", False)
        end(self)

    def put_back_in_order(self: Recorder) -> None:
        library.call("settle_checks")
        put_back(self)

    journal.set(graphs.CUDAGraph, "capture_begin", torch._disable_dynamo(capture_begin))
    journal.set(graphs.CUDAGraph, "capture_end", torch._disable_dynamo(capture_end))
    journal.set(Recorder, "put_back", put_back_in_order)


def install(library: SimLibrary, journal: Journal) -> None:
    journal.set(Event, "_take_place_in", lambda event, stream: torch.Event.record(event, stream))
    journal.set(Event, "wait", _wait)
    journal.set(Event, "synchronize", lambda event: torch.Event.synchronize(event))
    journal.set(Event, "query", lambda event: torch.Event.query(event))
    journal.set(Stream, "wait_event", lambda stream, event: event.wait(stream))
    journal.set(Stream, "wait_stream", lambda own, other: torch.Stream.wait_stream(own, other))
    _follow_captures(library, journal)
