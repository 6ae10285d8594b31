"""A patch that `git apply` accepts, in the file's own bytes."""

from __future__ import annotations

import difflib
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import PurePath

from uncuda._base.files import relative_path


def _label(prefix: str, path: str) -> bytes:
    name = os.fsencode(f"{prefix}/{path}")
    escaped = b"".join(
        b"\\%03o" % byte if byte < 32 or byte > 126 or byte in b'"\\' else bytes([byte])
        for byte in name
    )
    if escaped != name:
        return b'"' + escaped + b'"'
    return name + b"\t" if b" " in name else name


class _Matcher(difflib.SequenceMatcher[bytes]):
    """After each difference, goes on at the nearest line that both sides have.

    difflib seeks the longest match instead, which is quadratic or worse in the number of edits.
    """

    def __init__(self, before: list[bytes], after: list[bytes]) -> None:
        super().__init__(None, [], [])
        self.a, self.b = self._before, self._after = before, after

    def _next_shared(self, i: int, j: int) -> tuple[int, int]:
        """Blank lines are everywhere, so they do not count."""
        before, after = self._before, self._after
        in_before: dict[bytes, int] = {}
        in_after: dict[bytes, int] = {}
        for x, y in itertools.zip_longest(range(i, len(before)), range(j, len(after))):
            for at, lines, seen in ((x, before, in_before), (y, after, in_after)):
                if at is not None and not (line := lines[at]).isspace():
                    seen.setdefault(line, at)
                    if line in in_before and line in in_after:
                        return in_before[line], in_after[line]
        return len(before), len(after)

    def get_matching_blocks(self) -> list[difflib.Match]:
        before, after = self._before, self._after
        blocks, i, j = [], 0, 0
        while True:
            x, y = i, j
            while i < len(before) and j < len(after) and before[i] == after[j]:
                i, j = i + 1, j + 1
            blocks.append(difflib.Match(x, y, i - x))
            if i == len(before) and j == len(after):
                return blocks
            x, y = self._next_shared(i, j)
            while i < x and j < y and before[x - 1] == after[y - 1]:
                x, y = x - 1, y - 1
            i, j = x, y


def _range(start: int, end: int) -> bytes:
    return b"%d" % end if end - start == 1 else b"%d,%d" % (start + (end > start), end - start)


def _hunks(before: list[bytes], after: list[bytes]) -> Iterator[bytes]:
    for group in _Matcher(before, after).get_grouped_opcodes():
        (_, i, _, j, _), (_, _, i_end, _, j_end) = group[0], group[-1]
        yield b"@@ -%s +%s @@\n" % (_range(i, i_end), _range(j, j_end))
        for tag, i, i_end, j, j_end in group:
            yield from ((b" " if tag == "equal" else b"-") + line for line in before[i:i_end])
            yield from (b"+" + line for line in after[j:j_end] if tag != "equal")


def patch(path: str, old: bytes, new: bytes) -> bytes:
    """To be applied in this folder, or at the root for a file that lies outside it."""
    real = os.path.realpath(path)
    name = relative_path(real)
    if name is None or name.startswith("../"):
        name = "/".join(PurePath(real).parts[1:])
    before, after = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    header = b"--- %s\n+++ %s\n" % (_label("a", name), _label("b", name))
    return header + b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in _hunks(before, after)
    )
