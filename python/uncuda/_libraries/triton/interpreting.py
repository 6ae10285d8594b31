"""Runs a kernel through Triton's interpreter, if that is asked for or it cannot be compiled."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend

from ..versions import warn_if_untested
from . import capturing, tracing
from .arguments import skip

_NOTICE_GIVEN = "_UNCUDA_TRITON_NOTICE"
#: The interpreter keeps its state in globals, and changes `triton.language` while it runs.
language_lock = threading.RLock()


class NoCompiledKernel:
    """What `warmup` returns in place of a compiled kernel."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise self._target.unsupported(
            f"A compiled Triton kernel's `{name}`",
            "This kernel is interpreted; launch the `@triton.jit` function with `kernel[grid]`.",
        )


@contextlib.contextmanager
def _restoring_the_language() -> Iterator[None]:
    """The interpreter leaves some of its changes, with which nothing could be compiled."""
    tl = sys.modules["triton.language"]
    classes = (member for member in vars(tl.core).values() if isinstance(member, type))
    ours = [each for each in classes if each.__module__ == tl.core.__name__]
    before = [(owner, dict(vars(owner))) for owner in (tl, tl.core, tl.math, *ours)]
    try:
        yield
    finally:
        for owner, members in before:
            for name, member in list(vars(owner).items()):
                if name in members and members[name] is not member:
                    setattr(owner, name, members[name])
                elif name not in members and callable(member):
                    delattr(owner, name)


def _launching(
    target: Target, journal: Journal, execute: Callable[..., Any], is_asked_for: Callable[[], bool]
) -> Callable[..., Any]:
    interpreter = sys.modules["triton.runtime.interpreter"]

    @functools.cache
    def prepare() -> None:
        """Left to the first launch, since torch imports Triton for programs that have no kernel."""
        from . import aliases, numerics

        try:
            numerics.install(interpreter, target, journal)
            aliases.install(interpreter, journal)
        except AttributeError as error:
            raise target.unsupported(
                "This release of Triton's interpreter", "Install a release that uncuda has tested."
            ) from error
        warn_if_untested("triton", journal)
        is_first = _NOTICE_GIVEN not in os.environ and os.environ.get("RANK", "0") == "0"
        if is_first and is_asked_for():
            journal.set_variable(_NOTICE_GIVEN, "1")
            log.logger().warning(
                "TRITON_INTERPRET is set, so kernels run through Triton's interpreter, which is "
                "very slow"
            )

    def refuse_address(*arguments: Any) -> None:
        raise capturing.table_of_addresses(target)

    def run(executor: Any, arguments: Any) -> None:
        if target.options.no_compute:
            skip(arguments)
            return
        # Masked lanes overflow and divide by zero freely, as on a GPU.
        with language_lock, sys.modules["numpy"].errstate(all="ignore"):
            prepare()
            changes = Journal()
            _call_as_interpreted(changes)
            if torch.cuda.is_current_stream_capturing():
                changes.set(interpreter.InterpreterBuilder, "create_int_to_ptr", refuse_address)
            try:
                with _restoring_the_language():
                    execute(executor, *arguments[0], **arguments[1])
            finally:
                changes.undo()

    def launch(self: Any, /, *args: Any, **kwargs: Any) -> None:
        grid, executor = self.grid, copy.copy(self)

        def settle_grid(arguments: Any) -> tuple[int, ...]:
            """The interpreter takes no list, and a graph's replays keep the first answer."""
            executor.grid = tuple(grid(arguments) if callable(grid) else grid)
            return tuple(executor.grid)

        executor.grid, arguments = settle_grid, (args, kwargs)
        if torch.cuda.is_current_stream_capturing():
            capturing.launch(target, functools.partial(run, executor), arguments, arguments)
        else:
            run(executor, arguments)

    return launch


def _patch_interpreter(target: Target, journal: Journal, is_asked_for: Callable[[], bool]) -> None:
    interpreter = sys.modules["triton.runtime.interpreter"]
    function, executor = interpreter.InterpretedFunction, interpreter.GridExecutor
    launch = _launching(target, journal, executor.__call__, is_asked_for)
    tracing.set_launcher(executor, "__call__", launch, target, journal)
    if hasattr(function, "rewrite"):  # Since Triton 3.2.
        journal.set(function, "rewrite", torch._disable_dynamo(function.rewrite))
    journal.set(function, "warmup", lambda *args, **kwargs: NoCompiledKernel(target))
    if target.record.backend is Backend.SIM:
        # Its memory is the host's. Copying it back would undo writes made through a table of
        # addresses.
        journal.set(executor, "_init_args_hst", lambda self, args, kwargs: (args, kwargs))
        journal.set(executor, "_restore_args_dev", lambda *arguments: None)


def is_running() -> bool:
    """Only then does a function of Triton's have the `__get__` of `_call_as_interpreted`."""
    return "__get__" in vars(sys.modules["triton.runtime.jit"].JITFunction)


def twin_of(kernel: Any) -> Any:
    """The interpreter's form of a function that expects a compiler."""
    twin = importlib.import_module("triton.runtime.interpreter").InterpretedFunction(kernel.fn)
    twin.pre_run_hooks = kernel.pre_run_hooks
    return twin


def _call_as_interpreted(journal: Journal) -> None:
    """For the functions that a kernel calls, Triton's own library among them."""

    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return twin_of(self)(*args, **kwargs)

    def bind(self: Any, owner: Any, kind: Any = None) -> Any:
        """As in `x.sum()`, which the compiler binds itself."""
        is_tensor = isinstance(owner, sys.modules["triton.language"].tensor)
        return functools.partial(self, owner) if is_tensor else self

    compiled = sys.modules["triton.runtime.jit"].JITFunction
    journal.set(compiled, "__call__", call)
    journal.set(compiled, "__get__", bind)


def install(target: Target, journal: Journal, is_asked_for: Callable[[], bool]) -> None:
    from . import libdevice

    libdevice.install(target, journal, is_running)
    journal.when_imported(
        "triton.runtime.interpreter", lambda: _patch_interpreter(target, journal, is_asked_for)
    )
