"""Running the C++ compiler, several at a time. None outlives this process, however that ends."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import TypeVar

from uncuda._base.platform import system
from uncuda.exceptions import BuildError

from . import systems

_Result = TypeVar("_Result")

# With torch's headers, a compiler takes over 1 GiB.
_DEFAULT_MOST_JOBS = 4
_TICK_S = 0.2
# Runs a command, and ends its whole process group if stdin is closed first. Unlike a signal
# handler, this works after SIGKILL, from any thread, and leaves the program's handlers alone.
_GUARD = """exec 3<&0 </dev/null
{ read -r _ <&3; trap '' TERM; kill -TERM 0; sleep 1; kill -KILL 0; } >/dev/null 2>&1 &
"$@" 3<&-
status=$?
kill -KILL $!
wait $! 2>/dev/null
exit $status"""

_this_thread = threading.local()


def find() -> list[str]:
    named = os.environ.get("CXX")
    for command in [shlex.split(named)] if named else [["c++"], ["g++"], ["clang++"]]:
        if command and shutil.which(command[0]):
            return command
    looked_for = f"CXX={named}" if named else "c++, g++ and clang++"
    raise BuildError(
        f"no C++ compiler was found (looked for {looked_for}); {systems.HERE.how_to_get_compiler}"
    )


@functools.cache
def _identity(command: tuple[str, ...]) -> str:
    macros = run(["-march=native", "-E", "-dM", "-x", "c++", os.devnull]).stdout.splitlines()
    program = os.stat(shutil.which(command[0]) or command[0])
    facts = (command, program.st_size, program.st_mtime_ns, sorted(macros))
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def identity() -> str:
    """Changes with the compiler, and with the CPU, whose features its macros list."""
    return _identity(tuple(find()))


def raise_if_stopped() -> None:
    """For a job of `in_parallel` that waits for anything other than a compiler."""
    stopped = getattr(_this_thread, "stopped", None)
    if stopped is not None and stopped.is_set():
        raise futures.CancelledError


def run(flags: Sequence[str], folder: str | None = None) -> subprocess.CompletedProcess[bytes]:
    return execute([*find(), *flags], folder)


@functools.cache
def _slots(count: int, process: int) -> threading.Semaphore:
    """A forked child has its own, since the threads that hold its parent's are not there."""
    return threading.Semaphore(count)


def execute(
    command: Sequence[str], folder: str | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Waits its turn, so that jobs that have jobs of their own keep to MAX_JOBS."""
    slots = _slots(_most_jobs(), os.getpid())
    while not slots.acquire(timeout=_TICK_S):
        raise_if_stopped()
    try:
        return _execute(command, folder)
    finally:
        slots.release()


def _execute(command: Sequence[str], folder: str | None) -> subprocess.CompletedProcess[bytes]:
    with (
        # Preprocessed text comes in small pieces, which are slow to read from a pipe.
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "uncuda", *command],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as guard,
    ):
        # `communicate` would close it at once.
        lifeline, guard.stdin = guard.stdin, None
        with lifeline or contextlib.nullcontext():
            while True:
                raise_if_stopped()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    _, errors = guard.communicate(timeout=_TICK_S)
                    output.seek(0)
                    status = guard.returncode
                    return subprocess.CompletedProcess(command, status, output.read(), errors)


def _most_jobs() -> int:
    """As in torch, a MAX_JOBS that is not a number is ignored."""
    asked = os.environ.get("MAX_JOBS", "").strip()
    return (
        max(int(asked), 1) if asked.isdecimal() else min(system.usable_cores(), _DEFAULT_MOST_JOBS)
    )


@contextlib.contextmanager
def _stoppable_pool() -> Iterator[futures.Executor]:
    stopped = threading.Event()
    pool = futures.ThreadPoolExecutor(
        _most_jobs(), "uncuda", setattr, (_this_thread, "stopped", stopped)
    )
    try:
        yield pool
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def in_parallel(
    jobs: Sequence[Callable[[], _Result]], tick: Callable[[int], None] = lambda finished: None
) -> list[_Result]:
    """Return the results in order. The first error in that order stops the other jobs.

    `tick` is told a few times a second how many have finished. A job must not import torch, or
    a module that does: under `uncuda run`, the caller is in the middle of importing it.
    """
    with _stoppable_pool() as pool:
        running = [pool.submit(job) for job in jobs]
        for future in running:
            while futures.wait([future], _TICK_S).not_done:
                raise_if_stopped()
                tick(sum(each.done() for each in running))
            future.result()
        return [future.result() for future in running]
