"""torch's profilers, asked for CUDA activity that there is no CUPTI to record."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.profiler import ProfilerActivity

from uncuda._backends.target import Target
from uncuda._base.journal import Journal

from ..redirect import routes

Function = Callable[..., Any]


def _with_recordable_activities(original: Function) -> Function:
    def __init__(self: Any, *, activities: Any = None, **kwargs: Any) -> None:
        if activities is not None and ProfilerActivity.CUDA in (activities := list(activities)):
            # The CPU activity records the operators, whichever device runs them.
            others = torch.profiler.supported_activities() - {ProfilerActivity.CUDA}
            activities = list({*activities, *others} - {ProfilerActivity.CUDA})
        original(self, activities=activities, **kwargs)

    return __init__


def _without_cuda(original: Function) -> Function:
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        kwargs.pop("use_cuda", None)
        if kwargs.get("use_device") == "cuda":
            del kwargs["use_device"]
        original(self, *args, **kwargs)

    return __init__


def _disabled(original: Function) -> Function:
    return lambda self, enabled=True, record_shapes=False: original(self, False, record_shapes)


def install(target: Target, journal: Journal) -> None:
    autograd = torch.autograd.profiler
    for owner, name, make in (
        (torch.profiler.profiler._KinetoProfile, "profiler.profile", _with_recordable_activities),
        (autograd.profile, "autograd.profiler.profile", _without_cuda),
        (autograd.emit_nvtx, "autograd.profiler.emit_nvtx", _disabled),
    ):
        routes.wrap(journal, owner, "__init__", name, make)
