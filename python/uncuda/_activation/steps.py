"""The steps of an activation, in order. Each records its changes in the journal."""

from __future__ import annotations

import os
from collections.abc import Callable

from _uncuda_hooks import explain_uncaught_errors
from uncuda._backends import visible_devices
from uncuda._backends.target import Target
from uncuda._base import settings
from uncuda._base.journal import Journal
from uncuda._libraries import registry
from uncuda._tables.backends import Backend
from uncuda._torch import attention, dynamo, fast_half, operators, vendors
from uncuda._torch.cuda import (
    amp,
    checks,
    comm,
    flags,
    host,
    memory_tools,
    monitor,
    profiler,
    serialization,
    surface,
    tensors,
)
from uncuda._torch.redirect import devices, views
from uncuda.exceptions import BuildError

Step = Callable[[Target, Journal], None]


def _pass_on_to_children(target: Target, journal: Journal) -> None:
    for name, value in target.options.environment().items():
        journal.set_variable(name, value)


def _follow_visible_devices(target: Target, journal: Journal) -> None:
    visible_devices.follow(target.record, journal)


def _explain_uncaught_errors(target: Target, journal: Journal) -> None:
    journal.on_undo(explain_uncaught_errors())


def load_virtual_gpu(options: settings.Options) -> str | None:
    """Compile it if need be, and return what stands in the way. Loading cannot be undone."""
    from uncuda._sim import install as sim

    try:
        sim.load(options.quiet, alongside=["half"] if options.fast_half else [])
    except BuildError as error:
        return str(error)
    return None


def steps_for(target: Target) -> list[tuple[str, Step]]:
    steps: list[tuple[str, Step]] = [("child processes", _pass_on_to_children)]
    if target.record.backend is Backend.SIM:
        from uncuda._sim import install as sim

        steps += [("virtual GPU", sim.switch_on), ("virtual GPU in torch", sim.install)]
        if settings.REPORT_FOLDER in os.environ:
            from . import card_dependence

            steps.append(("dependence on the card", card_dependence.watch))
    if target.record.backend in (Backend.SIM, Backend.CPU) and target.options.fast_half:
        steps.append(("half-precision kernels", fast_half.install))
    if not target.record.answers_to_cuda:
        steps += [
            ("visible devices", _follow_visible_devices),
            ("device translation", devices.install),
            ("torch.cuda", surface.install),
            ("memory tools", memory_tools.install),
            ("monitoring", monitor.install),
            ("tensor methods", tensors.install),
            ("mixed precision", amp.install),
            ("torch.backends", flags.install),
            ("checkpoints", serialization.install),
            ("copies between devices", comm.install),
            ("profiler", profiler.install),
            *([("CPU as accelerator", host.install)] if target.is_host else []),
            ("CUDA's operators", operators.install),
            ("attention", attention.install),
            ("views", views.install),
            ("torch's checks for CUDA", checks.install),
            ("torch.compile", dynamo.install),
            ("differences of the device", vendors.install),
            ("libraries", registry.install),
        ]
    if target.options.strict or target.options.sanitize:
        from uncuda._sim import checks as virtual_checks

        steps.append(("checks", virtual_checks.install))
    if target.options.no_compute:
        from uncuda._libraries.checkpoints import step as checkpoints
        from uncuda._sim import no_compute

        steps.append(("skipping the computing", no_compute.install))
        steps.append(("checkpoints without computing", checkpoints.install))
    steps.append(("supplied packages", registry.offer_packages))
    steps.append(("uncaught errors", _explain_uncaught_errors))
    if settings.REPORT_FOLDER in os.environ:
        from . import recording

        steps.append(("report", recording.start))
    return steps
