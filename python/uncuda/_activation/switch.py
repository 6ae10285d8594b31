"""Turning the translation on and off: nested by count, atomic and thread-safe."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from uncuda._backends import detection, loading, session
from uncuda._base import log, settings
from uncuda._base.settings import Options
from uncuda._tables.backends import RECORDS, Backend, names_cuda, parse_backend
from uncuda.exceptions import ActivationError, PatchError, UncudaError, ValidationError

from .choice import choose, without_virtual_gpu

if TYPE_CHECKING:
    from uncuda._backends.target import Target
    from uncuda._base.journal import Journal


_depth = 0
_ever_activated = False
_announced: set[str] = set()


class Activation:
    """What `activate()` returns. As a context manager, it deactivates on exit."""

    def __init__(self, backend: Backend | None) -> None:
        #: The back end in use, or None when UNCUDA_NO_PATCH is set.
        self.backend = backend

    def __enter__(self) -> Activation:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.backend is not None:
            deactivate()


def activate(
    backend: Backend | str | None = None,
    *,
    report_cuda: bool | str | None = None,
    quiet: bool | None = None,
    gpus: int | None = None,
    gpu: str | None = None,
    gpu_memory: int | str | None = None,
    fast_half: bool | None = None,
    no_compute: bool | None = None,
    past_oom: bool | None = None,
    strict: bool | None = None,
    sanitize: bool | None = None,
) -> Activation:
    """Make `cuda` mean the device that is present, here and in child processes.

    `gpus`, `gpu` (a profile such as "t4") and `gpu_memory` (such as "24GiB") describe a virtual
    GPU, and select it. So do `no_compute`, with which large tensors get memory but no values, and
    `past_oom`, with which the card's size is no limit; `strict`, which refuses what the card would,
    and `sanitize`, which finds races and bad accesses. Arguments left out come from UNCUDA_BACKEND
    and the like. Calls nest; a nested call may not ask for something else. On failure torch is left
    as it was.
    """
    global _depth, _ever_activated
    given: dict[str, Any] = {"backend": backend, "report_cuda": report_cuda, "fast_half": fast_half}
    given.update(gpus=gpus, gpu=gpu, gpu_memory=gpu_memory)
    given.update(no_compute=no_compute, past_oom=past_oom, strict=strict, sanitize=sanitize)
    options = Options.resolve(quiet=quiet, **given)
    log.configure_from_environment()
    if settings.switch("NO_PATCH"):
        return Activation(None)
    options.check_platform()
    # Outside our lock, which a thread that is importing torch may be waiting for.
    loading.import_supported_torch(options.backend)
    with session.lock:
        if session.current is None:
            session.current = _start(options)
        else:
            _check_nested(session.current.target, options, given)
        _depth += 1
        _ever_activated = True
        return Activation(session.current.target.record.backend)


def deactivate() -> None:
    """Undo one `activate()`. The last one restores torch; any further ones do nothing."""
    global _depth
    with session.lock:
        if session.current is None:
            return
        _depth -= 1
        if _depth == 0:
            journal, session.current = session.current.journal, None
            journal.undo()


def was_ever_activated() -> bool:
    return _ever_activated


def translate_device_string(device: str, backend: Backend | str | None = None) -> str:
    """Return what a device string means on a back end: by default the active or preferred one.

    "cuda:1" gives "npu:1" on Ascend and "cpu" on the CPU. Other strings come back unchanged.
    """
    if not isinstance(device, str):
        raise ValidationError(f"expected a device string such as 'cuda:0', not {device!r}")
    chosen = parse_backend(backend or "auto")
    if not names_cuda(device):
        return device
    if chosen is None:
        target = session.active_target()
        chosen = target.record.backend if target else detection.preferred_backend()
    return RECORDS[chosen].translate(device)


def _check_nested(target: Target, asked: Options, given: dict[str, object]) -> None:
    backend = target.record.backend
    in_force = target.options._replace(backend=backend, gpus=target.options.gpus or 1)
    for name, value in given.items():
        if value is not None and getattr(asked, name) not in (None, getattr(in_force, name)):
            raise ActivationError(
                f"uncuda is already active on the {backend.value} back end, and not with "
                f"{name}={value!r}; call deactivate() first"
            )


def _start(options: Options) -> session.Session:
    from uncuda._backends.target import Target
    from uncuda._base.journal import Journal

    from .steps import load_virtual_gpu, steps_for

    journal = Journal()
    step_name = "choosing a back end"
    try:
        choice = choose(options.backend)
        step_name = "loading the virtual GPU"
        if choice.record.backend is Backend.SIM and (obstacle := load_virtual_gpu(options)):
            choice = without_virtual_gpu(choice, options.backend, obstacle)
        target = Target(choice.record, options, choice.reason)
        for step_name, step in steps_for(target):  # noqa: B007
            step(target, journal)
        step_name = "announcing the device"
        _announce(target, journal, options.quiet and not (choice.is_fallback or options.no_compute))
    except BaseException as error:
        journal.undo()
        if isinstance(error, UncudaError) or not isinstance(error, Exception):
            raise
        raise PatchError(f"activation failed at '{step_name}' and was undone: {error!r}") from error
    return session.Session(target, journal)


def _announce(target: Target, journal: Journal, quiet: bool) -> None:
    """Name the device once per process tree, or again if a child ends up on another."""
    name = target.record.backend.value
    if not quiet and name not in (*_announced, os.environ.get(settings.ANNOUNCED)):
        _announced.add(name)
        log.say(target.announcement())
    journal.set_variable(settings.ANNOUNCED, name)
