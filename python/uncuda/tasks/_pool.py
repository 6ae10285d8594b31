"""A DistWorker together with the child processes that serve it."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from uncuda import _tasks
from uncuda._base.platform import system
from uncuda._tasks import ChipCallConfig, DistGraph, DistOrchestrator, DistWorker, TaskArgs

from ._chip import ChipWorker

Orchestration = Callable[[DistOrchestrator, Any, ChipCallConfig], object]

_FAILED_START = 99
_EXIT_PATIENCE_S = 2.0


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _live_as_child(serve: Callable[[], None], mask: Iterable[int]) -> NoReturn:
    status = _FAILED_START
    try:
        # A terminal sends Ctrl-C to the whole group. What happens is for the parent to decide.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        # The parent's OpenMP threads do not exist here, and torch would wait for them.
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(1)
        serve()
        status = 0
    except BaseException as error:
        sys.stderr.writelines(traceback.format_exception_only(error))
    finally:
        _flush_output()
        os._exit(status)


def _reap(pid: int, deadline: float) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(pid, os.WNOHANG)[0] == 0:
            if time.monotonic() >= deadline:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
                return
            time.sleep(0.001)


class WorkerPool:
    """Forks its workers on entry, and stops and reaps them on exit.

    A function's `callable_id` is its place in `functions`. They run in `sub_workers` children,
    by default one for each processor. Each of `device_ids` gets a child with a ChipWorker, whose
    `init` is given `runtime`. Tensors in shared memory, and callables, must exist before entry.
    """

    def __init__(
        self,
        functions: Iterable[Callable[[TaskArgs], object]] = (),
        *,
        sub_workers: int | None = None,
        device_ids: Iterable[int] = (),
        runtime: Sequence[object] = (),
        level: int = 3,
        heap_ring_size: int = _tasks.DIST_DEFAULT_HEAP_RING_SIZE,
    ) -> None:
        functions = list(functions)
        if sub_workers is None:
            sub_workers = system.usable_cores() if functions else 0
        if sub_workers < 0:
            raise ValueError("sub_workers must not be negative")
        if isinstance(runtime, str):
            raise TypeError("runtime must be a list of the arguments of ChipWorker.init")
        self.worker = DistWorker(level, heap_ring_size)
        for function in functions:
            self.worker.register(function)
        self._sub_workers = sub_workers
        self._device_ids = list(device_ids)
        self._runtime = tuple(runtime)
        self._was_entered = False
        self._mailboxes: dict[int, int] = {}

    @property
    def pids(self) -> list[int]:
        """The children: those for functions, then those for devices."""
        return list(self._mailboxes)

    def __enter__(self) -> WorkerPool:
        if self._was_entered:
            raise RuntimeError("a WorkerPool can be entered only once")
        self._was_entered = True
        size = _tasks.DIST_MAILBOX_SIZE
        count = self._sub_workers + len(self._device_ids)
        memory = mmap.mmap(-1, size * max(count, 1))
        self.worker._keep_mailboxes(memory)
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        devices = [None] * self._sub_workers + self._device_ids
        try:
            for index, device_id in enumerate(devices):
                self._fork(start + index * size, device_id)
            self.worker.init()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _fork(self, mailbox: int, device_id: int | None) -> None:
        parent = os.getpid()

        def serve() -> None:
            if device_id is None:
                self.worker._serve_functions(mailbox, parent)
                return
            chip = ChipWorker()
            chip.init(*self._runtime)
            chip.set_device(device_id)
            _tasks._serve_chip(chip._impl, mailbox, parent)
            chip.finalize()

        _flush_output()
        # A Ctrl-C must neither lose a child nor let one return into the caller's code.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            pid = os.fork()
            if pid == 0:
                _live_as_child(serve, mask)
            self._mailboxes[pid] = mailbox
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if device_id is None:
            self.worker._add_sub_child(mailbox, pid)
        else:
            self.worker._add_chip_child(mailbox, pid, not self._runtime)

    def run(self, fn: Orchestration, args: Any = None, config: Any = None) -> None:
        """Call `fn(orch, args, config)` in a scope, and drain, even if it raises."""
        self.worker.run(fn, args, config)

    def capture(self, fn: Orchestration, args: Any = None, config: Any = None) -> DistGraph:
        """Call `fn(orch, args, config)`, and record its submits without running them."""
        return self.worker.capture(fn, args, config)

    def replay(self, graph: DistGraph) -> None:
        """Run the recorded tasks, on what their tensors hold now."""
        self.worker.replay(graph)

    def close(self) -> None:
        """Stop the workers. A child whose task was given up is killed."""
        try:
            self.worker.close()
        finally:
            mailboxes, self._mailboxes = self._mailboxes, {}
            idle = [pid for pid, box in mailboxes.items() if _tasks._shut_down_mailbox(box)]
            deadline = time.monotonic() + _EXIT_PATIENCE_S
            for pid in mailboxes:
                _reap(pid, deadline if pid in idle else 0)
