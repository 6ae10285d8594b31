"""A piece of Python: a file's text, or a notebook's cell."""

from __future__ import annotations

import ast
import functools
import io
import itertools
import warnings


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
    def has_walrus(self) -> bool:
        return ":=" in self.python

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, self.lines))]

    def column(self, line: int, byte_offset: int) -> int:
        """The characters before a node's position, which the parser gives in UTF-8 bytes."""
        start, end = self._line_starts[line - 1 : line + 1]
        parsed = self.python[start:end]
        return byte_offset if parsed.isascii() else len(parsed.encode()[:byte_offset].decode())

    def span(self, node: ast.expr | ast.stmt | ast.keyword | ast.alias) -> tuple[int, int]:
        """Where a node lies in `text`. Before Python 3.12, this can be wrong inside f-strings."""
        assert node.end_lineno is not None and node.end_col_offset is not None
        ends = ((node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset))
        start, end = (self._line_starts[line - 1] + self.column(line, at) for line, at in ends)
        return start, end
