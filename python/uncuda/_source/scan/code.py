"""A piece of Python: a file's text, or a notebook's cell."""

from __future__ import annotations

import array
import ast
import bisect
import functools
import io
import itertools
import warnings
from collections.abc import Sequence


class Unreadable(Exception):
    """Why a file cannot be scanned, and where, if that is known."""

    def __init__(self, reason: str, line: int | None = None, cell: int | None = None) -> None:
        super().__init__(reason, line, cell)
        self.reason, self.line, self.cell = reason, line, cell


def split_lines(text: str) -> list[str]:
    """At the ends that Python's parser knows, which `str.splitlines` goes beyond."""
    return io.StringIO(text, newline="").readlines()


class Code:
    def __init__(self, text: str, cell: int | None = None, python: str | None = None) -> None:
        #: As it was saved, line ends included.
        self.text = text
        #: Its number in a notebook, counting all cells from 1.
        self.cell = cell
        #: What is parsed: the text, with IPython's syntax masked character for character.
        self.python = text if python is None else python
        self._byte_offsets: dict[int, Sequence[int] | None] = {}
        self._indices: dict[int, dict[object, int]] = {}

    @functools.cached_property
    def tree(self) -> ast.Module:
        """Raises Unreadable."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse(self.python)
        except SyntaxError as error:
            raise Unreadable(f"syntax error: {error.msg}", error.lineno, self.cell) from None
        except (RecursionError, MemoryError):
            raise Unreadable("nested too deeply for Python's parser", cell=self.cell) from None
        except ValueError as error:
            raise Unreadable(str(error), cell=self.cell) from None

    @functools.cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @functools.cached_property
    def walrus_lines(self) -> set[int]:
        lines = self.lines if ":=" in self.python else ()
        return {number for number, line in enumerate(lines, 1) if ":=" in line}

    @functools.cached_property
    def _line_starts(self) -> Sequence[int]:
        return array.array("L", itertools.accumulate(map(len, self.lines), initial=0))

    def position(self, offset: int) -> tuple[int, int]:
        """The line and the column, both from 1, of a character of `text`."""
        line = bisect.bisect_right(self._line_starts, offset, hi=len(self.lines))
        return line, offset - self._line_starts[line - 1] + 1

    def column(self, line: int, byte_offset: int) -> int:
        """The characters before a node's position, which the parser gives in UTF-8 bytes."""
        if self.python.isascii():
            return byte_offset
        if line not in self._byte_offsets:
            parsed = self.python[self._line_starts[line - 1] : self._line_starts[line]]
            ends = itertools.accumulate(map(len, map(str.encode, parsed)))
            self._byte_offsets[line] = None if parsed.isascii() else array.array("I", ends)
        offsets = self._byte_offsets[line]
        return byte_offset if offsets is None else bisect.bisect_right(offsets, byte_offset)

    def index(self, siblings: Sequence[object], node: ast.AST) -> int | None:
        """A node's place in one of the tree's own lists, which is searched only once."""
        if not siblings:
            return None
        if id(siblings) not in self._indices:
            self._indices[id(siblings)] = {each: at for at, each in enumerate(siblings)}
        return self._indices[id(siblings)].get(node)

    def span(self, node: ast.expr | ast.stmt | ast.keyword | ast.alias) -> tuple[int, int]:
        """Where a node lies in `text`. Before Python 3.12, this can be wrong inside f-strings."""
        assert node.end_lineno is not None and node.end_col_offset is not None
        ends = ((node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset))
        start, end = (self._line_starts[line - 1] + self.column(line, at) for line, at in ends)
        return start, end
