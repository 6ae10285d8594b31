"""The files under some paths, and running a function over them on all cores."""

from __future__ import annotations

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from uncuda.exceptions import ValidationError

from . import gitignore
from .code import Unreadable

_T = TypeVar("_T")
_SKIPPED = {".git", ".hg", ".svn", "__pycache__", ".ipynb_checkpoints", "node_modules"}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_FILES_PER_WORKER = 8
_PROGRESS_SECONDS = 0.1


def is_python(path: str) -> bool:
    return path.lower().endswith((".py", ".pyw", ".ipynb"))


def _is_skipped(folder: str) -> bool:
    return os.path.basename(folder) in _SKIPPED or any(
        os.path.exists(os.path.join(folder, mark)) for mark in _ENVIRONMENT_MARKS
    )


def _under(
    top: str, wanted: Callable[[str], bool], problems: dict[str, Unreadable]
) -> Iterator[tuple[bool, str, str]]:
    """For each file: whether it is a link, its real path, and its path from `top`."""
    pending = [(top, os.path.realpath(top), gitignore.rules_above(os.path.realpath(top)))]
    while pending:
        shown, folder, rules = pending.pop()
        rules = rules + gitignore.rules_in(folder)
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            problems[shown] = Unreadable(error.strerror or str(error))
            continue
        for entry in entries:
            path = entry.name if shown == "." else os.path.join(shown, entry.name)
            is_folder = entry.is_dir(follow_symlinks=False)
            if gitignore.is_ignored(rules, entry.path, is_folder):
                continue
            if is_folder:
                if not _is_skipped(entry.path):
                    pending.append((path, entry.path, rules))
            elif entry.is_symlink() and os.path.isdir(entry.path):
                # Like git, the scan does not follow a link to a folder.
                target = os.path.join(os.path.realpath(entry.path), "")
                if os.path.join(folder, "").startswith(target):
                    problems[path] = Unreadable("a symbolic link loop")
            elif wanted(path):
                is_link = entry.is_symlink()
                yield is_link, os.path.realpath(entry.path) if is_link else entry.path, path


def find(
    paths: Sequence[str], wanted: Callable[[str], bool] = is_python
) -> tuple[list[str], dict[str, Unreadable]]:
    """Each file once, and the folders that could not be read. A named file is always taken.

    Raises ValidationError for a path that does not exist.
    """
    files: dict[str, str] = {}
    problems: dict[str, Unreadable] = {}
    for path in paths:
        if not os.path.lexists(path):
            raise ValidationError(f"no such file or folder: {path!r}")
        if os.path.isdir(path):
            for _, real, file in sorted(_under(path, wanted, problems)):
                files.setdefault(real, file)
        else:
            files.setdefault(os.path.realpath(path), path)
    return sorted(files.values()), problems


def _attempt(function: Callable[[str], _T], path: str) -> _T | Unreadable:
    collecting = gc.isenabled()
    # Collections during a parse take longer than the parse.
    gc.disable()
    try:
        return function(path)
    except Unreadable as error:
        return Unreadable(*error.args)
    except (RecursionError, MemoryError):
        return Unreadable("nested too deeply")
    except Exception as error:
        return Unreadable(f"uncuda failed on it: {type(error).__name__}: {error}")
    finally:
        if collecting:
            gc.enable()


def _serve(function: Callable[[str], Any], pipe: Connection, unused: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for other in unused:
        other.close()
    with contextlib.suppress(EOFError, OSError):
        while True:
            pipe.send(_attempt(function, pipe.recv()))


def _in_workers(
    function: Callable[[str], _T], paths: Sequence[str], count: int
) -> Iterator[tuple[str, _T | Unreadable]]:
    forks = sys.platform == "linux" and threading.active_count() == 1
    context: Any = multiprocessing.get_context("fork" if forks else "spawn")
    waiting = list(reversed(paths))
    # Each worker has a second file queued, so that it never waits for this process.
    given: dict[Any, list[str]] = {}
    workers = []
    try:
        while waiting or any(given.values()):
            while waiting and len(given) < count:
                ours, theirs = context.Pipe()
                given[ours] = []
                unused = list(given) if forks else []
                worker = context.Process(target=_serve, args=(function, theirs, unused))
                worker.start()
                workers.append(worker)
                theirs.close()
            for pipe, queue in given.items():
                while waiting and len(queue) < 2:
                    queue.append(waiting.pop())
                    with contextlib.suppress(OSError):
                        pipe.send(queue[-1])
            ready: list[Any] = wait([pipe for pipe, queue in given.items() if queue])
            for pipe in ready:
                path = given[pipe].pop(0)
                try:
                    result = pipe.recv()
                except (EOFError, OSError):
                    waiting += given.pop(pipe)
                    pipe.close()
                    result = Unreadable("the process that was reading it died")
                yield path, result
    finally:
        # A worker finishes its file, which it may be writing, and then finds the pipe closed.
        for pipe in given:
            pipe.close()
        for worker in workers:
            worker.join(2)
            worker.kill()


def run_over(
    function: Callable[[str], _T], paths: Sequence[str], doing: str = "checking"
) -> dict[str, _T | Unreadable]:
    """Each path's result or failure, in order. The function and its results must pickle."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    count = min(cores, len(paths) // _FILES_PER_WORKER)
    serial = ((path, _attempt(function, path)) for path in paths)
    outcomes: Any = _in_workers(function, paths, count) if count else serial
    results: dict[str, _T | Unreadable] = {}
    on_terminal, shown_at, width = sys.stderr.isatty(), time.monotonic(), 0
    try:
        for path, result in outcomes:
            results[path] = result
            if on_terminal and time.monotonic() - shown_at >= _PROGRESS_SECONDS:
                line = f"\r{doing} {len(results)} of {len(paths)} files"
                print(line, end="", file=sys.stderr, flush=True)
                shown_at, width = time.monotonic(), len(line)
    finally:
        outcomes.close()
        if width:
            print("\r".ljust(width), end="\r", file=sys.stderr, flush=True)
    return {path: results[path] for path in paths}
