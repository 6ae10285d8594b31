"""Running a function over many files on several cores. One file's failure costs no other."""

from __future__ import annotations

import collections
import contextlib
import gc
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TypeVar

from uncuda._base.platform import system
from uncuda._base.progress import progress_bar

from .code import Unreadable

_T = TypeVar("_T")
_Outcome = tuple[str, _T | Unreadable]

_FILES_PER_WORKER = 8
_MAX_WORKERS = 16
# Each worker holds a file's tree. A file over a worker's share of this is read alone.
_BYTES_AT_ONCE = 4 << 20
# Sending each file alone would take longer than checking most of them.
_FILES_PER_BATCH = 16

#: In a worker, after Ctrl-C: the pool cannot take back a batch that it has queued.
_stopped = threading.Event()


def _attempt(function: Callable[[str], _T], path: str) -> _Outcome[_T]:
    collecting = gc.isenabled()
    # Collections during a parse take longer than the parse.
    gc.disable()
    try:
        return path, function(path)
    except Unreadable as error:
        return path, Unreadable(*error.args)
    except RecursionError:
        return path, Unreadable("nested too deeply")
    except MemoryError:
        return path, Unreadable("there is not enough memory to read it")
    except Exception as error:
        return path, Unreadable(f"uncuda failed on it: {type(error).__name__}: {error}")
    finally:
        if collecting:
            gc.enable()


def _start_worker() -> None:
    import multiprocessing

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _work(function: Callable[[str], _T], batch: list[str], stoppable: bool) -> list[_Outcome[_T]]:
    """Ctrl-C stops a worker only in here, where the pool catches it and no result is half sent."""
    signal.signal(signal.SIGINT, signal.default_int_handler if stoppable else signal.SIG_IGN)
    try:
        if _stopped.is_set():
            raise KeyboardInterrupt
        return [_attempt(function, path) for path in batch]
    except KeyboardInterrupt:
        _stopped.set()
        raise
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


def _until_a_death(
    function: Callable[[str], _T], batches: collections.deque[list[str]], workers: int
) -> Generator[_Outcome[_T], None, list[str]]:
    """Takes batches until none is left or a worker dies. Returns the paths that were lost."""
    import multiprocessing
    from concurrent import futures

    forks = system.FORKS_SAFELY and threading.active_count() == 1
    context = multiprocessing.get_context("fork" if forks else "spawn")
    stoppable = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    running: dict[futures.Future[list[_Outcome[_T]]], list[str]] = {}
    pool = futures.ProcessPoolExecutor(workers, context, _start_worker)
    try:
        with contextlib.suppress(futures.BrokenExecutor):
            while batches or running:
                # With a batch in reserve, a worker does not wait for this process.
                while batches and len(running) < 2 * workers - 1:
                    future = pool.submit(_work, function, batches[0], stoppable)
                    running[future] = batches.popleft()
                for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                    yield from future.result()
                    del running[future]
    finally:
        pool.shutdown(cancel_futures=True)
    return [path for batch in running.values() for path in batch]


def _in_workers(
    function: Callable[[str], _T], paths: Sequence[str], workers: int, at_once: int
) -> Iterator[_Outcome[_T]]:
    starts = range(0, len(paths), at_once)
    batches = collections.deque(list(paths[start : start + at_once]) for start in starts)
    while batches:
        # The pool does not tell whose worker died, so each lost file is tried again alone.
        for path in (yield from _until_a_death(function, batches, workers)):
            if (yield from _until_a_death(function, collections.deque([[path]]), 1)):
                yield path, Unreadable("the process that was reading it died")


def _is_large(path: str, workers: int) -> bool:
    try:
        return os.path.getsize(path) > _BYTES_AT_ONCE // workers
    except OSError:
        return False


def _outcomes(
    function: Callable[[str], _T], paths: Sequence[str]
) -> Generator[_Outcome[_T], None, None]:
    workers = min(system.usable_cores(), _MAX_WORKERS, len(paths) // _FILES_PER_WORKER)
    if not workers:
        yield from (_attempt(function, path) for path in paths)
        return
    large = {path for path in paths if _is_large(path, workers)}
    small = [path for path in paths if path not in large]
    at_once = min(_FILES_PER_BATCH, 1 + len(small) // (workers * _FILES_PER_WORKER))
    yield from _in_workers(function, small, workers, at_once)
    yield from _in_workers(function, sorted(large), workers=1, at_once=1)


def run_over(
    function: Callable[[str], _T], paths: Sequence[str], doing: str = "checking"
) -> dict[str, _T | Unreadable]:
    """Each path's result or failure, in order. The function and its results must pickle."""
    results: dict[str, _T | Unreadable] = {}
    with (
        progress_bar(doing, len(paths), "files") as advance,
        contextlib.closing(_outcomes(function, paths)) as outcomes,
    ):
        for path, result in outcomes:
            results[path] = result
            advance(1)
    return {path: results[path] for path in paths}
