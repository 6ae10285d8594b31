"""The disk as the program takes it to be: with its shadows, and without what it has deleted."""

from __future__ import annotations

import errno
import itertools
import os
from collections.abc import Callable
from typing import Any

from . import scratch

#: Kept paths that this process has deleted.
hidden: set[str] = set()
#: The base names of those and of what they hold, and the names that say nothing of a path.
names = {"", ".", ".."}
#: Whether this process has a view of its own. Until then, looking at the disk costs nothing more.
differs = False


def is_path(file: Any) -> bool:
    return isinstance(file, (str, bytes, os.PathLike))


def entry(file: Any) -> str:
    """As `realpath`, but a link stands for itself."""
    folder, name = os.path.split(os.fsdecode(file).rstrip(os.sep))
    if name in ("", ".", ".."):
        return os.path.realpath(os.fsdecode(file))
    return os.path.join(os.path.realpath(folder), name)


def real(file: Any) -> str:
    """As `realpath`, but a link of ours stands for itself: it is a kept file's new name."""
    path = entry(file)
    return path if not os.path.islink(path) or scratch.is_made_up(path) else os.path.realpath(path)


def is_hidden(path: str) -> bool:
    return bool(hidden) and not hidden.isdisjoint(scratch.lineage(path))


def is_changed(path: str) -> bool:
    return is_hidden(path) or os.path.lexists(scratch.shadow(path))


def hide(path: str) -> None:
    global differs
    differs = True
    hidden.add(path)
    names.add(os.path.basename(path))
    for _, folders, files in os.walk(path):
        names.update(folders, files)


def show(path: str) -> None:
    """A folder comes back empty."""
    global differs
    differs = True
    if path in hidden and os.path.isdir(path) and not os.path.islink(path):
        hidden.update(os.path.join(path, name) for name in os.listdir(path))
    hidden.discard(path)


def current(file: Any) -> Any:
    """The path to read."""
    name = os.fsdecode(file).rpartition(os.sep)[2]
    with scratch.unwatched():
        if not (name in names or os.access(scratch.shadows_named(name), 0) or os.path.islink(file)):
            return file
        for path in (entry(file), real(file)):
            if is_hidden(path):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(file))
            if os.path.lexists(shadow := scratch.shadow(path)):
                return shadow
    return file


class _Listing(itertools.chain):  # type: ignore[type-arg]
    """As `os.scandir` returns."""

    def __enter__(self) -> _Listing:
        return self

    def close(self, *error: object) -> None:
        pass

    __exit__ = close


def at_current(original: Callable[..., Any], path: Any, *args: Any, **options: Any) -> Any:
    is_ours = is_path(path) and options.get("dir_fd") is None
    return original(current(path) if is_ours else path, *args, **options)


def _without_hidden(folder: Any, entries: Any, name: Callable[[Any], Any]) -> list[Any]:
    current(folder)
    folder = real(folder)
    return [own for own in entries if os.path.join(folder, os.fsdecode(name(own))) not in hidden]


def listdir(original: Callable[..., Any], path: Any = None) -> Any:
    if not hidden or isinstance(path, int):
        return original(path)
    return _without_hidden(path or ".", original(path), lambda name: name)


def scandir(original: Callable[..., Any], path: Any = None) -> Any:
    if not hidden or isinstance(path, int):
        return original(path)
    with original(path) as entries:
        return _Listing(_without_hidden(path or ".", entries, lambda own: own.name))
