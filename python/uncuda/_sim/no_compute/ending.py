"""Ends a run without computing once it has shown its peak."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from uncuda._base import notes
from uncuda._base.journal import Journal
from uncuda._torch import training_steps
from uncuda._torch.collectives import leaving
from uncuda._torch.redirect import routes

from ..native import SimLibrary

# Steps in a row without a new peak. Where they differ, a larger batch may be yet to come.
_STEADY_IF_ALIKE = 4
_STEADY_IF_VARYING = 30


def _exceeds(size: int, other: int) -> bool:
    """By more than a list of losses grows."""
    return size - other > max(other // 1000, 16 << 10)


class Peaks:
    """The allocated and reserved peak of each step."""

    def __init__(self) -> None:
        self._highest = (0, 0)
        self._steps = self._steady_steps = 0
        self._settled: int | None = None
        self.varies = False

    def add(self, allocated: int, reserved: int, traffic: int) -> None:
        """`traffic`, the sum of the allocations, shows batches differ when the peak does not."""
        self._steps += 1
        grew = any(map(_exceeds, (allocated, reserved), self._highest))
        self._steady_steps = 0 if grew else self._steady_steps + 1
        self._highest = (max(allocated, self._highest[0]), max(reserved, self._highest[1]))
        # The first step makes the optimizer's state, and DDP rebuilds its buckets in the second.
        if self._steps > 2:
            self._settled = settled = self._settled or traffic
            self.varies |= _exceeds(traffic, settled) or _exceeds(settled, traffic)

    @property
    def are_steady(self) -> bool:
        return self._steady_steps >= (_STEADY_IF_VARYING if self.varies else _STEADY_IF_ALIKE)


class _EndOfPool(Exception):
    """A pool waits for ever for a worker that exits. This makes its owner exit instead."""

    def __reduce__(self) -> tuple[Any, ...]:
        return SystemExit, (0,)


class _Ending:
    """It comes as the next step begins, so that the last one is printed and a short run ends."""

    def __init__(self, library: SimLibrary, wanted: int | None, journal: Journal) -> None:
        self._library, self._wanted, self._journal = library, wanted, journal
        self._peaks = Peaks()
        self._last_step: int | None = None
        self._is_watching = self._has_tried = False

    def after_step(self, number: int) -> None:
        # Not torch's counters, which programs reset.
        self._peaks.add(*self._library.numbers("take_recent_use", 3))
        self._end_if_due()
        is_done = number >= self._wanted if self._wanted else self._peaks.are_steady
        leaving.vote(number, is_done)
        self._last_step = number if is_done else None
        if is_done and not self._is_watching:
            self._is_watching = True
            self._journal.on_undo(register_module_forward_pre_hook(self._before_forward).remove)
            routes.wrap(self._journal, torch.autograd, "backward", None, self._before_backward)

    def _before_forward(self, module: Any, args: Any) -> None:
        if torch.is_grad_enabled() and module.training:
            self._end_if_due()

    def _before_backward(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def backward(*args: Any, **kwargs: Any) -> Any:
            self._end_if_due()
            return original(*args, **kwargs)

        return backward

    def _end_if_due(self) -> None:
        if self._last_step is None or not leaving.is_agreed():
            return
        callers = {str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(None)}
        # The tests that follow must run, and the exit status must be theirs.
        if callers & {"_pytest.runner", "unittest.case"}:
            return
        reason = "steps" if self._wanted else "steady"
        notes.note("ended", reason=reason, steps=self._last_step, varies=self._peaks.varies)
        if not self._has_tried and threading.current_thread() is threading.main_thread():
            self._has_tried = True
            raise _EndOfPool if "multiprocessing.pool" in callers else SystemExit(0)
        # The program has caught that, or would wait for this thread for ever.
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(0)


def install(library: SimLibrary, steps: int | None, journal: Journal) -> None:
    """Without `steps`, the run ends when its peak is steady."""
    training_steps.after_each(journal, _Ending(library, steps, journal).after_step)
