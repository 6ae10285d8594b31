"""CUDA graphs for back ends that have none: operators are recorded, and run again at replay."""

from __future__ import annotations

import contextlib
import itertools
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from uncuda._base import log
from uncuda.exceptions import UnsupportedError

from .graph_pool import GraphPool
from .graph_recorder import Recorder, launch_count
from .graph_storages import Step, regrown

_pool_ids = itertools.count(1)
_capturing: list[CUDAGraph] = []


def is_capturing() -> bool:
    return bool(_capturing)


def current_recorder() -> Recorder | None:
    """None inside an operator, which is replayed whole."""
    modes = _get_current_dispatch_mode_stack()
    return next((mode for mode in modes if isinstance(mode, Recorder)), None)


def repeat_at_replay(action: Step) -> None:
    """Make it a step of the graph that is being captured, if there is one."""
    for capture in _capturing:
        capture._recorder.steps.append(action)


def as_operators(graph_module: Any, inputs: Any, **options: Any) -> Any:
    """Dynamo's back end during a capture, since the recorder would not see compiled kernels."""
    if "torch.nn.attention.flex_attention" in sys.modules:
        from ..attention import flex_graphs

        if flex_graphs.has_calls(graph_module):
            return flex_graphs.compile_without_inductor(graph_module, inputs)
    return torch._dynamo.lookup_backend("eager")(graph_module, inputs)


@contextlib.contextmanager
def _running_no_compiled_kernels() -> Iterator[None]:
    if hasattr(torch.compiler, "set_stance"):
        with torch.compiler.set_stance(force_backend=as_operators):
            yield
        return
    # Before torch 2.6, compiled code can only be forgotten, as can the decision to skip a frame.
    torch._dynamo.reset_code_caches()
    try:
        with torch._dynamo.config.patch(disable=True):
            yield
    finally:
        torch._dynamo.reset_code_caches()


class CUDAGraph:
    def __init__(self) -> None:
        self._steps: list[Step] | None = None
        self._pool = graph_pool_handle()

    @torch._disable_dynamo
    def capture_begin(self, pool: Any = None) -> None:
        if self._steps is not None or _capturing:
            raise RuntimeError("This CUDAGraph already holds a capture, or another is under way")
        if torch.cuda.current_stream() == torch.cuda.default_stream():
            log.warn_that_cuda_refuses("CUDA graphs must be captured on a non-default stream.")
        self._pool = getattr(pool, "id", pool) or self._pool
        self._recorder = Recorder(torch.device("cuda").type)
        self._memory = GraphPool(self._pool)
        # Replays share their intermediate results' storages.
        self._one_at_a_time = threading.RLock()
        with contextlib.ExitStack() as recording:
            recording.enter_context(self._memory.in_use())
            recording.enter_context(_running_no_compiled_kernels())
            recording.enter_context(torch._dynamo.utils.disable_cache_limit())
            recording.enter_context(self._recorder)
            self._recording = recording.pop_all()
        _capturing.append(self)

    @torch._disable_dynamo
    def capture_end(self) -> None:
        if self not in _capturing:
            raise RuntimeError("Called CUDAGraph::capture_end without a capture under way")
        _capturing.remove(self)
        self._recording.close()
        self._recorder.put_back()
        torch.cuda.synchronize()
        self._steps, self._sizes = self._recorder.storages.settle(self._recorder.steps)
        self._missed_launches = self._recorder.launches != launch_count()
        del self._recorder
        if not (self._steps or self._missed_launches or sys.exc_info()[0]):
            warnings.warn("The CUDA Graph is empty: no work was captured.", stacklevel=2)

    def replay(self) -> None:
        if self._steps is None:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        if self._missed_launches:
            raise UnsupportedError(
                "This CUDA graph cannot be replayed: only operators are recorded, and an extension "
                "launched a kernel outside any. Register its function with torch.library, or run "
                "without the graph."
            )
        with (
            self._one_at_a_time,
            torch._C._DisableAutocast(),
            regrown(self._sizes),
            self._memory.as_at_capture(),
        ):
            for step in self._steps:
                step()

    def register_generator_state(self, generator: Any) -> None:
        """Generators are drawn from at replay without being registered."""

    def reset(self) -> None:
        self._steps, self._sizes = None, []
        vars(self).pop("_memory", None)

    def pool(self) -> tuple[int, int]:
        return self._pool

    def pools(self) -> list[tuple[int, int]]:
        return [self._pool]


class graph:
    default_capture_stream: Any = None

    def __init__(self, cuda_graph: CUDAGraph, pool: Any = None, stream: Any = None) -> None:
        self.cuda_graph = cuda_graph
        self._pool = pool
        self.capture_stream = stream or self._shared_stream()

    @staticmethod
    def _shared_stream() -> Any:
        """One for all captures on a device, because each stream takes memory of its own."""
        shared = graph.default_capture_stream
        if shared is None or shared.device_index != torch.cuda.current_device():
            graph.default_capture_stream = torch.cuda.Stream()
        return graph.default_capture_stream

    def __enter__(self) -> None:
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        with contextlib.ExitStack() as entered:
            entered.enter_context(torch.cuda.stream(self.capture_stream))
            self.cuda_graph.capture_begin(self._pool)
            self._entered = entered.pop_all()

    def __exit__(self, *exception: Any) -> None:
        with self._entered:
            self.cuda_graph.capture_end()
        if exception[0] is not None:
            self.cuda_graph.reset()


def graph_pool_handle() -> tuple[int, int]:
    return 0, next(_pool_ids)


class Graphs:
    """Attributes named as in `torch.cuda` stand in for those."""

    CUDAGraph = CUDAGraph
    graph = graph
    graph_pool_handle = staticmethod(graph_pool_handle)

    def __init__(self) -> None:
        graph.default_capture_stream = None

    def is_current_stream_capturing(self) -> bool:
        """Dynamo refuses to trace during a capture, and our own makes it trace again."""
        return bool(_capturing) and torch._guards.CompileContext.try_get() is None

    def make_graphed_callables(self, callables: Any, *args: Any, **kwargs: Any) -> Any:
        if torch.is_autocast_enabled() and torch.is_autocast_cache_enabled():
            log.warn_that_cuda_refuses("make_graphed_callables needs autocast's cache turned off")
        return callables
