"""The steps of an activation, in order. Each records its changes in the journal."""

from __future__ import annotations

import os
from collections.abc import Callable

from . import _explain, _settings
from ._backends import visible_devices
from ._backends.records import Backend
from ._backends.target import Target
from ._cuda_api import amp, comm, flags, host, profiler, serialization, surface, tensors
from ._journal import Journal
from ._native import fast_half
from ._redirect import devices, dynamo, views
from .ecosystem import _flash_attn_import, _registry

Step = Callable[[Target, Journal], None]


def _pass_on_to_children(target: Target, journal: Journal) -> None:
    for name, value in target.options.environment().items():
        journal.set_variable(name, value)


def steps_for(target: Target) -> list[tuple[str, Step]]:
    steps: list[tuple[str, Step]] = [("child processes", _pass_on_to_children)]
    if target.record.backend is Backend.SIM:
        from ._sim import activation as sim

        steps += [("virtual GPU", sim.switch_on), ("virtual GPU in torch", sim.install)]
    if target.record.backend in (Backend.SIM, Backend.CPU) and target.options.fast_half:
        steps.append(("half-precision kernels", fast_half.install))
    if not target.record.answers_to_cuda:
        steps += [
            ("visible devices", visible_devices.follow),
            ("device translation", devices.install),
            ("torch.cuda", surface.install),
            ("tensor methods", tensors.install),
            ("mixed precision", amp.install),
            ("torch.backends", flags.install),
            ("checkpoints", serialization.install),
            ("copies between devices", comm.install),
            ("profiler", profiler.install),
            *([("CPU as accelerator", host.install)] if target.is_host else []),
            ("views", views.install),
            ("torch.compile", dynamo.install),
            ("libraries", _registry.install),
        ]
    steps.append(("flash_attn", _flash_attn_import.install))
    steps.append(("uncaught errors", _explain.install))
    if _settings.REPORT_FOLDER in os.environ:
        from ._report import recording

        steps.append(("report", recording.start))
    return steps
