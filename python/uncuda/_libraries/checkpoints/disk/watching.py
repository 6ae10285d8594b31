"""A binary file that the program writes itself. It is withheld once it may hold made-up values.

Our own stand-ins carry a mark. Values that left torch in another way carry none, and may have been
through any arithmetic, so from then on only text is above suspicion.
"""

from __future__ import annotations

import contextlib
import enum
import io
import os
import re
import threading
from collections.abc import Iterator
from typing import Any

from uncuda._torch import values

from . import keeping, kinds, scratch, view

# In two parts, so that no copy of this module holds it.
MARK = " ".join(["uncuda:", "these values were not computed"])
_MARK = re.compile(MARK.encode())
# gzip, bzip2, xz, zstd, lz4, zlib, and a zip archive that compresses.
_COMPRESSED = re.compile(
    rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|\x78[\x01\x5e\x9c\xda]"
    rb"|PK\x03\x04....[^\0]",
    re.DOTALL,
)
_SAMPLE = 4096


class Escape(enum.Enum):
    """How made-up values have left torch in this process."""

    STAND_IN = enum.auto()
    ARRAY = enum.auto()
    LIST = enum.auto()


escapes: set[Escape] = set()
_vouching = threading.local()


@contextlib.contextmanager
def vouched() -> Iterator[None]:
    """What this thread writes is known to be sound."""
    before, _vouching.on = getattr(_vouching, "on", False), True
    try:
        yield
    finally:
        _vouching.on = before


def forget_escapes() -> None:
    escapes.clear()
    values.forget_foreign_writes()


def are_arrays_at_large() -> bool:
    return Escape.ARRAY in escapes or values.have_reached_foreign_memory()


def is_unmarked_at_large() -> bool:
    return not getattr(_vouching, "on", False) and (Escape.LIST in escapes or are_arrays_at_large())


def _is_small_plain_pickle(content: bytes) -> bool:
    is_whole = content.startswith(b"\x80") and content.endswith(b".") and len(content) < _SAMPLE
    return is_whole and b"numpy" not in content and Escape.LIST not in escapes


class WatchedFile(io.FileIO):
    #: None if it needs no more watching.
    path: str | None = None
    #: It was opened for updating, and so is still as it was.
    is_kept = False
    _head = _tail = b""
    _is_withheld = False

    def _withhold(self, path: str) -> None:
        """The descriptor keeps its number and position, and may come to lead to a shadow."""
        self.path, self._is_withheld = None, True
        descriptor = super().fileno()
        with scratch.unwatched():
            try:
                is_there = os.path.samestat(os.stat(view.current(path)), os.fstat(descriptor))
            except FileNotFoundError:
                is_there = False
            instead = keeping.withhold_copy(path) if is_there else scratch.new_file("unnamed")
            appends = os.O_APPEND if "a" in self.mode else 0
            copy = os.open(instead, os.O_RDWR | os.O_CREAT | appends)
            os.lseek(copy, self.tell(), os.SEEK_SET)
            os.dup2(copy, descriptor, inheritable=False)
            os.close(copy)

    def _is_suspect(self, path: str, data: memoryview) -> bool:
        sample = bytes(data[:_SAMPLE])
        is_first = not self._head
        self._head = (self._head + sample[:16])[:16]
        seam, self._tail = self._tail + sample, bytes(data[-len(MARK) :])
        if self.is_kept or _MARK.search(data) or _MARK.search(seam):
            return True
        if is_unmarked_at_large():
            is_text = not (kinds.is_weights(path) or keeping.is_binary(sample))
            return not (is_text or (is_first and _is_small_plain_pickle(sample)))
        return Escape.STAND_IN in escapes and bool(_COMPRESSED.match(self._head))

    def write(self, data: Any, /) -> int:
        if self.path is None and not self._is_withheld:
            return super().write(data)
        content = memoryview(data)
        if not content.nbytes:
            return 0
        content = content.cast("B")
        if self.path and self._is_suspect(self.path, content):
            self._withhold(self.path)
        if self._is_withheld and len(content) > 1 << 16 and self.tell() > keeping.MOST_STORED:
            self.seek(len(content) - 1, os.SEEK_CUR)
            super().write(b"\0")
            return len(content)
        return super().write(content)

    def truncate(self, size: int | None = None, /) -> int:
        if self.path and self.is_kept:
            self._withhold(self.path)
        return super().truncate(size)

    def fileno(self) -> int:
        """NumPy's `tofile` writes through the descriptor."""
        path = self.path if is_unmarked_at_large() and not self.is_kept else None
        if path and (kinds.is_weights(path) or not self._head or keeping.is_binary(self._head)):
            self._withhold(path)
        return super().fileno()


def watch(file: WatchedFile, path: str | None) -> None:
    with scratch.unwatched():
        file.path = path
        file.is_kept = path is not None and keeping.leads_to_kept(path)
