"""Runs Triton's kernels on the CPU, where it has no compiler for the device."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend
from uncuda.exceptions import UnsupportedError

from . import detection, driver, interpreting, tracing

_SWITCH = "TRITON_INTERPRET"
_SLOWLY = "through Triton's interpreter, which is very slow"


def _is_interpreter_asked_for() -> bool:
    return os.environ.get(_SWITCH, "").lower() in ("1", "true", "on", "yes", "y")


def _running(target: Target) -> Callable[..., Any]:
    def run(kernel: Any, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        def interpret() -> Any:
            if warmup:
                return interpreting.NoCompiledKernel(target)
            return interpreting.twin_of(kernel).run(*args, grid=grid, warmup=False, **kwargs)

        # The interpreter skips a kernel that is not to be computed.
        if _is_interpreter_asked_for() or (target.options.no_compute and not warmup):
            return interpret()
        # Left to the first launch, since torch imports Triton for programs that have no kernel.
        from . import variants

        try:
            variant, arguments = variants.find(kernel, args, kwargs)
        except variants.UnknownRelease as reason:
            log.warn_once(f"kernels run {_SLOWLY}, since {reason}")
            return interpret()
        except variants.NotCompiled as reason:
            return _fall_back(kernel.fn.__name__, reason, interpret)
        for hook in kernel.pre_run_hooks:
            hook(*args, **kwargs)
        variant.relaunch = functools.partial(variants.launch, target, variant)
        if not warmup:
            variant.relaunch(grid(arguments) if callable(grid) else grid, list(arguments.values()))
        return variant

    return run


def _fall_back(name: str, reason: Exception, interpret: Callable[[], Any]) -> Any:
    log.warn_once(f"the kernel {name} runs {_SLOWLY}, since {reason}")
    try:
        return interpret()
    except UnsupportedError:
        raise
    except Exception as error:
        if not hasattr(reason, "compile_again"):
            raise UnsupportedError(
                f"The Triton kernel {name} cannot run, since {reason}. The interpreter fails too."
            ) from error
    # Then the kernel is at fault, and a GPU would give this error.
    return reason.compile_again()


def _time_briefly(journal: Journal) -> None:
    """Skipped kernels take no time, so filling a benchmark's time would take thousands of calls."""
    testing = sys.modules["triton.testing"]
    original = testing.do_bench

    @functools.wraps(original)
    def do_bench(fn: Any, warmup: int = 0, rep: int = 0, *args: Any, **kwargs: Any) -> Any:
        return original(fn, 0, 0, *args, **kwargs)

    journal.set(testing, "do_bench", do_bench)


def _tune_for_free(target: Target, journal: Journal) -> None:
    """Timing would compile each configuration, so the first that suits the kernel is chosen."""
    tuner = sys.modules["triton.runtime.autotuner"].Autotuner
    prune = tuner.prune_configs

    def suits(self: Any, config: Any, kwargs: dict[str, Any]) -> bool:
        arguments = {**self.nargs, **kwargs, **config.all_kwargs()}
        if config.pre_hook:
            config.pre_hook(arguments)
        try:
            self.fn.run(**{**arguments, "warmup": True})
        except sys.modules["triton.compiler.errors"].CompileTimeAssertionFailure:
            return False
        return True

    def first_suitable(self: Any, kwargs: dict[str, Any]) -> list[Any]:
        configs = prune(self, kwargs)
        suitable = (config for config in configs if suits(self, config, kwargs))
        return [next(suitable, configs[0])]

    if not target.options.no_compute:
        journal.set(tuner, "prune_configs", first_suitable)
    journal.set(tuner, "_bench", lambda *args, **kwargs: [0.0, 0.0, 0.0])
    # A GPU must not find those times in Triton's cache.
    journal.set(tuner, "check_disk_cache", lambda self, key, configs, bench: bench())


def _patch(target: Target, journal: Journal) -> None:
    function = sys.modules["triton.runtime.jit"].JITFunction
    tracing.set_launcher(function, "run", _running(target), target, journal)
    interpreting.install(target, journal, _is_interpreter_asked_for)
    driver.install(target, journal)
    tracing.install(target, journal)
    _tune_for_free(target, journal)
    if target.options.no_compute:
        journal.when_imported("triton.testing", lambda: _time_briefly(journal))


def install(target: Target, journal: Journal) -> None:
    # On a vendor's device, `0` is the way to use a Triton whose back end was not found.
    is_vendors = not target.is_host and target.record.backend is not Backend.SIM
    has_compiler = (is_vendors and os.environ.get(_SWITCH)) or detection.has_compiler(target)
    if _is_interpreter_asked_for() or not has_compiler:
        journal.when_imported("triton", lambda: _patch(target, journal))
