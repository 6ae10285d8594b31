"""Counts a program's optimizer steps."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from uncuda._base.journal import Journal

from .redirect import routes


def after_update(journal: Journal, action: Callable[[Any], None]) -> None:
    """Call `action(optimizer)` after any optimizer's `step`, and outside a compiled one's graph."""
    hook = torch._disable_dynamo(lambda optimizer, args, kwargs: action(optimizer))
    journal.on_undo(register_optimizer_step_post_hook(hook).remove)


def after_each(journal: Journal, action: Callable[[int], None]) -> None:
    """Call `action(number)` when a step ends. The first is number 1.

    A step is an update that follows a backward pass, so that an optimizer which is called for each
    group of parameters counts once. Of several optimizers, the one that is furthest counts.
    """
    backward_passes = steps = 0
    # Each optimizer's steps, and the backward passes before its latest.
    progress: weakref.WeakKeyDictionary[Any, tuple[int, int]] = weakref.WeakKeyDictionary()

    def counting(original: Callable[..., Any]) -> Callable[..., Any]:
        def run_backward(*args: Any, **kwargs: Any) -> Any:
            nonlocal backward_passes
            # Checkpointing starts one pass from inside another.
            backward_passes += torch._C._current_graph_task_id() == -1
            return original(*args, **kwargs)

        return run_backward

    def updated(optimizer: Any) -> None:
        nonlocal steps
        own, passes = progress.get(optimizer, (max(steps - 1, 0), -1))
        if passes != backward_passes or not backward_passes:
            progress[optimizer] = (own + 1, backward_passes)
            if own + 1 > steps:
                steps += 1
                action(steps)

    routes.wrap(journal, torch.autograd.graph, "_engine_run_backward", None, counting)
    after_update(journal, updated)
