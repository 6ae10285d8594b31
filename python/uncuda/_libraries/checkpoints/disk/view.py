"""The disk as the program takes it to be: with its shadows, and without what it has deleted."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterator
from typing import Any

from . import scratch

#: Kept paths that this process has deleted.
hidden: set[str] = set()
#: Whether this process has a view of its own. Until then, looking at the disk costs nothing more.
differs = False


def is_path(file: Any) -> bool:
    return isinstance(file, (str, bytes, os.PathLike))


def real(file: Any) -> str:
    return os.path.realpath(os.fsdecode(file))


def entry(file: Any) -> str:
    """As `real`, but a link stands for itself."""
    folder, name = os.path.split(os.fsdecode(file).rstrip(os.sep))
    return real(file) if name in ("", ".", "..") else os.path.join(os.path.realpath(folder), name)


def is_hidden(path: str) -> bool:
    return bool(hidden) and not hidden.isdisjoint(scratch.lineage(path))


def is_changed(path: str) -> bool:
    return is_hidden(path) or os.path.lexists(scratch.shadow(path))


def hide(path: str) -> None:
    global differs
    differs = True
    hidden.add(path)


def show(path: str) -> None:
    """A folder comes back empty."""
    global differs
    differs = True
    if path in hidden and os.path.isdir(path) and not os.path.islink(path):
        hidden.update(os.path.join(path, name) for name in os.listdir(path))
    hidden.discard(path)


def current(file: Any) -> Any:
    """The path to read."""
    if not (hidden or scratch.has_shadows()):
        return file
    with scratch.unwatched():
        for path in (entry(file), real(file)):
            if is_hidden(path):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(file))
            if os.path.lexists(shadow := scratch.shadow(path)):
                return shadow
    return file


class _Listing:
    """As `os.scandir` returns."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> _Listing:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def stat(original: Callable[..., Any], path: Any, **options: Any) -> Any:
    is_ours = differs and is_path(path) and options.get("dir_fd") is None
    return original(current(path) if is_ours else path, **options)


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
