"""The one cache of compiled code.

An entry is the files whose names begin with `KIND-KEY`: the code, its stamp, its lock, and a
folder while it is being made.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from uncuda._base import settings
from uncuda.exceptions import BuildError

from . import stamps
from .privacy import check_private, make_private

#: Writes the file that it is given, in a scratch folder, and returns the files that it read.
Maker = Callable[[Path], Iterable[str]]

_SUFFIXES = {
    **dict.fromkeys(("sim", "half", "task", "extension", "kernel"), ".so"),
    "object": ".o",
    "headers": ".pch",
}
# Nothing else is ever removed: the folder may hold files of the user's.
_ENTRY = re.compile(rf"((?:{'|'.join(_SUFFIXES)})-[0-9a-f]{{20,32}})(\.[\w-]+)?")
# Time for the process that has found an entry to open it.
_KEPT_AFTER_USE_S = 60
_DISK_BLOCK = 4096


def folder() -> Path:
    """Return the cache, made if need be and checked."""
    if (place := settings.variable("CACHE_DIR")) is None:
        from platformdirs import user_cache_dir

        place = user_cache_dir("uncuda", appauthor=False)
    path = Path(os.path.realpath(place))
    with _explaining_failure():
        make_private(path)
    return path


@contextlib.contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BuildError(
            f"compiled code cannot be stored ({error}); UNCUDA_CACHE_DIR moves the cache"
        ) from None


class Entry:
    """`recipe` holds all that the code depends on, other than the files that its maker names."""

    def __init__(self, kind: str, recipe: object, place: Path | None = None) -> None:
        key = hashlib.sha256(repr(recipe).encode()).hexdigest()[:20]
        self.path = (place or folder()) / f"{kind}-{key}{_SUFFIXES[kind]}"
        self._stamp = self.path.with_suffix(".json")

    def is_current(self) -> bool:
        if not stamps.is_current(self._stamp, self.path):
            return False
        with _explaining_failure():
            check_private(self.path)
        # The last use. A cache that is read-only still serves.
        with contextlib.suppress(OSError):
            os.utime(self._stamp)
        return True

    def obtain(
        self, make: Maker, on_wait: Callable[[], None] = lambda: None, rebuild: bool = False
    ) -> Path:
        """Make the code unless it is current. Of the processes that ask at once, one does."""
        if rebuild or not self.is_current():
            limit = settings.cache_size()
            with _explaining_failure(), _locked(self.path, on_wait):
                if rebuild or not self.is_current():
                    self._make(make)
                    trim(self.path.parent, limit)
        return self.path

    def _make(self, make: Maker) -> None:
        prefix = f"{self.path.stem}.building-"
        for abandoned in self.path.parent.glob(f"{prefix}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=self.path.parent, prefix=prefix) as scratch:
            began_ns = os.stat(scratch).st_ctime_ns
            output, stamp = Path(scratch, self.path.name), Path(scratch, self._stamp.name)
            inputs = [path for path in make(output) if os.path.dirname(path) != scratch]
            stamp.write_text(stamps.describe(output, inputs, began_ns))
            # By renaming, since another process may have the old code loaded.
            for made, final in ((output, self.path), (stamp, self._stamp)):
                made.chmod(made.stat().st_mode & 0o755)
                made.replace(final)


@contextlib.contextmanager
def _locked(path: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """The system releases the lock if its holder is killed."""
    from filelock import FileLock, Timeout

    from .compilers import raise_if_stopped

    lock = FileLock(path.with_suffix(".lock"))
    has_waited = False
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            raise_if_stopped()
            if not has_waited:
                on_wait()
            has_waited = True
    try:
        yield
    finally:
        lock.release()


def trim(place: Path, limit: int) -> None:
    """Remove the entries that were used longest ago, until the rest fit in `limit` bytes."""
    from filelock import FileLock

    files: dict[str, list[Path]] = defaultdict(list)
    sizes: dict[str, int] = defaultdict(int)
    last_used: dict[str, float] = defaultdict(float)
    for item in os.scandir(place):
        if match := _ENTRY.fullmatch(item.name):
            with contextlib.suppress(FileNotFoundError):
                status, entry = item.stat(), match[1]
                files[entry].append(Path(item))
                sizes[entry] += max(status.st_size, _DISK_BLOCK)
                last_used[entry] = max(last_used[entry], status.st_mtime)
    excess = sum(sizes.values()) - limit
    # Precompiled headers go first: one set is as large as all the rest, and sooner made again.
    for entry in sorted(files, key=lambda name: (not name.startswith("headers"), last_used[name])):
        if excess <= 0 or time.time() - last_used[entry] < _KEPT_AFTER_USE_S:
            continue
        lock = place / f"{entry}.lock"
        # An entry that is being made is locked, and that raises an OSError too.
        with contextlib.suppress(OSError), FileLock(lock, timeout=0):
            for path in (*files[entry], lock):
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            excess -= sizes[entry]
