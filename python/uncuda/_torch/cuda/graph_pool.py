"""The private pool that a CUDA graph's memory comes from, on a device that models pools."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch


def _release(release: Callable[[int, Any], None], index: int, pool: Any) -> None:
    # The activation may have ended, or a later one may have fewer devices.
    with contextlib.suppress(RuntimeError):
        release(index, pool)


class GraphPool:
    """Keeps the pool's memory reserved for as long as it lives."""

    def __init__(self, pool: Any) -> None:
        self.id = pool
        self._stream = torch.cuda.current_stream()
        self._use = None
        module = torch.get_device_module(self._stream.device)
        if release := getattr(module, "_cuda_releasePool", None):
            key = self._stream.device_index, pool
            module._cuda_beginAllocateCurrentThreadToPool(*key)
            module._cuda_endAllocateToPool(*key)
            weakref.finalize(self, _release, release, *key).atexit = False
            self._use = module.use_mem_pool

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        return self._use(self, self._stream.device_index) if self._use else contextlib.nullcontext()

    @contextlib.contextmanager
    def as_at_capture(self) -> Iterator[None]:
        """Blocks serve only the stream that first took them."""
        if not isinstance(self._stream, torch.Stream):
            with self.in_use():
                yield
            return
        caller = torch.cuda.current_stream(self._stream.device_index)
        self._stream.wait_stream(caller)
        with self._stream, self.in_use():
            yield
        caller.wait_stream(self._stream)
