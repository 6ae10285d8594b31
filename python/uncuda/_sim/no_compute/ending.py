"""Ends a run without computing once it has shown its peak."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import traceback
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from uncuda._base import log, notes
from uncuda._base.journal import Journal
from uncuda._torch import training_steps
from uncuda._torch.collectives import leaving
from uncuda._torch.redirect import routes

from ..native import SimLibrary

_STEADY_STEPS = 4
# Where steps differ, a larger batch may be yet to come.
_STEADY_BATCHES_IF_VARYING = 30
# A GAN's critic may take a hundred steps before its generator takes one.
_LONGEST_WAIT_FOR_AN_OPTIMIZER = 150


def _exceeds(size: int, other: int) -> bool:
    """By more than a list of losses grows."""
    return size - other > max(other // 1000, 16 << 10)


class Peaks:
    """The allocated and reserved peak of each step."""

    def __init__(self) -> None:
        self._highest = (0, 0)
        self._steps = self._steady_steps = self._steady_batches = 0
        self._settled: int | None = None
        self.varies = False

    def add(self, allocated: int, reserved: int, traffic: int, batches: int = 1) -> None:
        """`traffic`, the sum of the allocations, shows batches differ when the peak does not."""
        self._steps += 1
        grew = any(map(_exceeds, (allocated, reserved), self._highest))
        self._steady_steps = 0 if grew else self._steady_steps + 1
        self._steady_batches = 0 if grew else self._steady_batches + batches
        self._highest = (max(allocated, self._highest[0]), max(reserved, self._highest[1]))
        # The first step makes the optimizer's state, and DDP rebuilds its buckets in the second.
        if self._steps > 2:
            self._settled = settled = self._settled or traffic
            self.varies |= _exceeds(traffic, settled) or _exceeds(settled, traffic)

    @property
    def are_steady(self) -> bool:
        needed = _STEADY_BATCHES_IF_VARYING if self.varies else 0
        return self._steady_steps >= _STEADY_STEPS and self._steady_batches >= needed


class _Optimizers:
    """Those that have yet to take a step, and so to make their state."""

    def __init__(self, journal: Journal) -> None:
        self._waiting: weakref.WeakSet[Any] = weakref.WeakSet()
        self._stepped: weakref.WeakSet[Any] = weakref.WeakSet()
        routes.wrap(journal, torch.optim.Optimizer, "__init__", None, self._noting)
        training_steps.after_update(journal, self._stepped.add)

    def _noting(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def __init__(optimizer: Any, *args: Any, **kwargs: Any) -> None:
            original(optimizer, *args, **kwargs)
            self._waiting.add(optimizer)

        return __init__

    def is_one_waiting(self) -> bool:
        """One that shares parameters with another that steps is a wrapper, or was replaced."""

        def parameters(optimizer: Any) -> set[int]:
            groups = optimizer.param_groups
            return {id(p) for group in groups for p in group["params"] if p.requires_grad}

        updated = set().union(*map(parameters, self._stepped))
        idle = map(parameters, self._waiting - self._stepped)
        return any(own and not own & updated for own in idle)


class _EndOfPool(Exception):
    """A pool waits for ever for a worker that exits. This makes its owner exit instead."""

    def __reduce__(self) -> tuple[Any, ...]:
        return SystemExit, (0,)


class _Ending:
    """It comes as the next step begins, so that the last one is printed and a short run ends."""

    def __init__(self, library: SimLibrary, wanted: int | None, journal: Journal) -> None:
        self._library, self._wanted, self._journal = library, wanted, journal
        self._peaks, self._optimizers = Peaks(), _Optimizers(journal)
        self._batches = self._waited = 0
        self._last_step: int | None = None
        self._is_watching = self._has_tried = False
        routes.wrap(journal, torch.autograd, "backward", None, self._before_backward)

    def _has_seen_enough(self, number: int) -> bool:
        if self._wanted:
            return number >= self._wanted
        if not self._peaks.are_steady:
            if self._peaks.varies and number == 2 * _STEADY_STEPS:
                log.say("the steps differ, so more of them are run; --steps N would end sooner")
            return False
        if not self._optimizers.is_one_waiting():
            return True
        self._waited += 1
        if self._waited > _LONGEST_WAIT_FOR_AN_OPTIMIZER:
            notes.note(
                "caveat", text="An optimizer never took a step, so its state is not counted."
            )
        return self._waited > _LONGEST_WAIT_FOR_AN_OPTIMIZER

    def after_step(self, number: int) -> None:
        # Not torch's counters, which programs reset.
        allocated, reserved, traffic = self._library.numbers("take_recent_use", 3)
        self._peaks.add(allocated, reserved, traffic, max(self._batches, 1))
        self._batches = 0
        self._end_if_due()
        is_done = self._has_seen_enough(number)
        leaving.vote(number, is_done)
        self._last_step = number if is_done else None
        if is_done and not self._is_watching:
            self._is_watching = True
            self._journal.on_undo(register_module_forward_pre_hook(self._before_forward).remove)
            warnings.filterwarnings("ignore", "Using `torch.compile.module.` when there are global")

    def _before_forward(self, module: Any, args: Any) -> None:
        if torch.is_grad_enabled() and module.training:
            self._end_if_due()

    def _before_backward(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def backward(*args: Any, **kwargs: Any) -> Any:
            self._end_if_due()
            self._batches += torch._C._current_graph_task_id() == -1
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
