"""The steps of an activation, in order. Each records its changes in the journal."""

from __future__ import annotations

from collections.abc import Callable

from ._backends import visible_devices
from ._backends.target import Target
from ._cuda_api import amp, comm, flags, host, profiler, serialization, surface, tensors
from ._journal import Journal
from ._redirect import devices, dynamo, views

Step = Callable[[Target, Journal], None]


def _pass_on_to_children(target: Target, journal: Journal) -> None:
    for name, value in target.options.environment().items():
        journal.set_variable(name, value)


def steps_for(target: Target) -> list[tuple[str, Step]]:
    steps: list[tuple[str, Step]] = [("child processes", _pass_on_to_children)]
    if target.record.answers_to_cuda:
        return steps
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
    ]
    if target.is_host:
        steps.append(("CPU as accelerator", host.install))
    return [*steps, ("views", views.install), ("torch.compile", dynamo.install)]
