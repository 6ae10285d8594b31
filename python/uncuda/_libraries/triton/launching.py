"""Runs Triton's kernels on the CPU, where it has no compiler for the device."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend
from uncuda.exceptions import UnsupportedError

from . import detection, driver, interpreting, timing, tracing

if TYPE_CHECKING:
    from .variants import NotCompiled

_SWITCH = "TRITON_INTERPRET"
_SLOWLY = "through Triton's interpreter, which is very slow"


def _is_interpreter_asked_for() -> bool:
    return os.environ.get(_SWITCH, "").lower() in ("1", "true", "on", "yes", "y")


def _running(target: Target) -> Callable[..., Any]:
    def run(kernel: Any, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        def interpret() -> Any:
            if warmup:
                return interpreting.NoCompiledKernel(target)
            if target.options.sanitize:
                log.warn_once(
                    f"the interpreter's accesses for {kernel.fn.__name__} are not checked"
                )
            return interpreting.twin_of(kernel).run(*args, grid=grid, warmup=False, **kwargs)

        # The interpreter skips a kernel that is not to be computed.
        if _is_interpreter_asked_for() or (target.options.no_compute and not warmup):
            return interpret()
        # Left to the first launch, since torch imports Triton for programs that have no kernel.
        from . import variants

        try:
            variant, arguments = variants.find(kernel, args, kwargs, target.options)
        except variants.UnknownRelease as reason:
            log.warn_once(f"kernels run {_SLOWLY}, since {reason}")
            return interpret()
        except variants.NotCompiled as reason:
            if target.options.strict:
                reason.raise_if_at_fault()
            return _fall_back(kernel.fn.__name__, reason, interpret)
        for hook in kernel.pre_run_hooks:
            hook(*args, **kwargs)
        variant.relaunch = functools.partial(variants.launch, target, variant)
        if not warmup:
            variant.relaunch(grid(arguments) if callable(grid) else grid, list(arguments.values()))
        return variant

    return run


def _fall_back(name: str, reason: NotCompiled, interpret: Callable[[], Any]) -> Any:
    log.warn_once(f"the kernel {name} runs {_SLOWLY}, since {reason}")
    try:
        return interpret()
    except UnsupportedError:
        raise
    except Exception as error:
        reason.raise_if_at_fault()
        raise UnsupportedError(
            f"The Triton kernel {name} cannot run, since {reason}. The interpreter fails too."
        ) from error


def _patch(target: Target, journal: Journal) -> None:
    function = sys.modules["triton.runtime.jit"].JITFunction
    tracing.set_launcher(function, "run", _running(target), target, journal)
    interpreting.install(target, journal, _is_interpreter_asked_for)
    driver.install(target, journal)
    tracing.install(target, journal)
    timing.install(target, journal)


def install(target: Target, journal: Journal) -> None:
    # On a vendor's device, `0` is the way to use a Triton whose back end was not found.
    is_vendors = not target.is_host and target.record.backend is not Backend.SIM
    has_compiler = (is_vendors and os.environ.get(_SWITCH)) or detection.has_compiler(target)
    if _is_interpreter_asked_for() or not has_compiler:
        journal.when_imported("triton", lambda: _patch(target, journal))
