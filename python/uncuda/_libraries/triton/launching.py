"""Runs Triton's kernels through its interpreter, where it has no compiler for the device."""

from __future__ import annotations

import copy
import functools
import importlib
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch

from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend
from uncuda._torch import values

from ..versions import warn_if_untested
from . import detection, driver, tracing
from .arguments import storages_in

_SWITCH = "TRITON_INTERPRET"
_NOTICE_GIVEN = "_UNCUDA_TRITON_NOTICE"
# The interpreter keeps the running kernel's state in globals.
_one_at_a_time = threading.RLock()


class _NotCompiled:
    """What `warmup` returns in place of a compiled kernel."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise self._target.unsupported(
            f"A compiled Triton kernel's `{name}`",
            "Kernels are interpreted here; launch the `@triton.jit` function with `kernel[grid]`.",
        )


def _launching(target: Target, journal: Journal, execute: Callable[..., Any]) -> Callable[..., Any]:
    @functools.cache
    def prepare() -> None:
        """Left to the first launch, since torch imports Triton for programs that have no kernel."""
        from . import aliases, numerics

        interpreter = sys.modules["triton.runtime.interpreter"]
        try:
            numerics.install(interpreter, target, journal)
            aliases.install(interpreter, journal)
        except AttributeError as error:
            raise target.unsupported(
                "This release of Triton's interpreter", "Install a release that uncuda has tested."
            ) from error
        # Not at import: torch's compiler imports Triton for programs that have no kernels.
        warn_if_untested("triton", journal)
        if _NOTICE_GIVEN not in os.environ and os.environ.get("RANK", "0") == "0":
            journal.set_variable(_NOTICE_GIVEN, "1")
            log.logger().warning(
                f"Triton has no compiler for the {target.record.backend.value} back end, so its "
                "kernels run through its interpreter, which is very slow"
            )

    def run(executor: Any, /, *args: Any, **kwargs: Any) -> None:
        if target.options.no_compute:
            for storage in storages_in((args, kwargs)):
                values.pass_to_skipped_kernel(storage)
            return
        # Masked lanes overflow and divide by zero freely, as on a GPU.
        with _one_at_a_time, sys.modules["numpy"].errstate(all="ignore"):
            prepare()
            execute(executor, *args, **kwargs)

    def launch(self: Any, /, *args: Any, **kwargs: Any) -> None:
        grid, executor = self.grid, copy.copy(self)

        def settle_grid(arguments: Any) -> tuple[int, ...]:
            """The interpreter takes no list, and a graph's replays keep the first answer."""
            executor.grid = tuple(grid(arguments) if callable(grid) else grid)
            return tuple(executor.grid)

        executor.grid = settle_grid
        if torch.cuda.is_current_stream_capturing():
            from . import capturing

            with _one_at_a_time:
                capturing.launch(target, functools.partial(run, executor), args, kwargs)
        else:
            run(executor, *args, **kwargs)

    return tracing.only_on_data(target, launch)


def _without_warmup(kernel_class: type, target: Target, journal: Journal) -> None:
    journal.set(kernel_class, "warmup", lambda *args, **kwargs: _NotCompiled(target))


def _patch_interpreter(target: Target, journal: Journal) -> None:
    interpreter = sys.modules["triton.runtime.interpreter"]
    function, executor = interpreter.InterpretedFunction, interpreter.GridExecutor
    journal.set(executor, "__call__", _launching(target, journal, executor.__call__))
    if hasattr(function, "rewrite"):  # Since Triton 3.2.
        journal.set(function, "rewrite", torch._disable_dynamo(function.rewrite))
    _without_warmup(function, target, journal)
    if target.record.backend is Backend.SIM:
        # Its memory is the host's. Copying it back would undo writes made through a table of
        # addresses.
        journal.set(executor, "_init_args_hst", lambda self, args, kwargs: (args, kwargs))
        journal.set(executor, "_restore_args_dev", lambda *arguments: None)


def _interpret_older_kernels(target: Target, journal: Journal) -> None:
    """Those defined before activation, Triton's own library among them, expect a compiler."""

    def interpreted(kernel: Any) -> Any:
        interpreter = importlib.import_module("triton.runtime.interpreter")
        twin = interpreter.InterpretedFunction(kernel.fn)
        twin.pre_run_hooks = kernel.pre_run_hooks
        return twin

    def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return interpreted(self).run(*args, **kwargs)

    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return interpreted(self)(*args, **kwargs)

    def bind(self: Any, owner: Any, kind: Any = None) -> Any:
        """As in `x.sum()`, which the compiler binds itself."""
        is_tensor = isinstance(owner, sys.modules["triton.language"].tensor)
        return functools.partial(self, owner) if is_tensor else self

    compiled = sys.modules["triton.runtime.jit"].JITFunction
    for name, method in (("run", run), ("__call__", call), ("__get__", bind)):
        journal.set(compiled, name, method)
    _without_warmup(compiled, target, journal)


def _time_briefly(journal: Journal) -> None:
    """Skipped kernels take no time, so filling a benchmark's time would take thousands of calls."""
    testing = sys.modules["triton.testing"]
    original = testing.do_bench

    @functools.wraps(original)
    def do_bench(fn: Any, warmup: int = 0, rep: int = 0, *args: Any, **kwargs: Any) -> Any:
        return original(fn, 0, 0, *args, **kwargs)

    journal.set(testing, "do_bench", do_bench)


def _patch(target: Target, journal: Journal) -> None:
    from . import libdevice

    _interpret_older_kernels(target, journal)
    driver.install(target, journal)
    libdevice.install(target, journal)
    tracing.install(target, journal)
    if target.options.no_compute:
        journal.when_imported("triton.testing", lambda: _time_briefly(journal))
    # Timing the interpreter says nothing and takes long. All tie, so the first one is chosen.
    tuner = sys.modules["triton.runtime.autotuner"].Autotuner
    journal.set(tuner, "_bench", lambda *args, **kwargs: [0.0, 0.0, 0.0])
    journal.when_imported("triton.runtime.interpreter", lambda: _patch_interpreter(target, journal))


def install(target: Target, journal: Journal) -> None:
    if not os.environ.get(_SWITCH) and not detection.has_compiler(target):
        journal.set_variable(_SWITCH, "1")
    if os.environ.get(_SWITCH, "").lower() in ("1", "true", "on", "yes", "y"):
        journal.when_imported("triton", lambda: _patch(target, journal))
