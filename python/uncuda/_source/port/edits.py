"""Replacing parts of a piece of code, which may nest, and keeping all else."""

from __future__ import annotations

import ast
import bisect
import re

from ..scan.code import Code

Span = tuple[int, int]
#: New text, or a part of the old text with the edits inside it.
Part = str | Span | ast.expr | ast.keyword


def newline_of(code: Code) -> str:
    match = re.search(r"\r\n?|\n", code.text)
    return match[0] if match else "\n"


class Edits:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._parts: dict[Span, tuple[Part, ...]] = {}

    def replace(self, span: Span, *parts: Part) -> None:
        self._parts[span] = parts

    def text(self) -> str:
        code = self._code
        spans = sorted(self._parts, key=lambda span: (span[0], span[0] != span[1], -span[1]))

        def render(start: int, end: int, done: frozenset[Span]) -> str:
            pieces = []
            first = bisect.bisect_left(spans, start, key=lambda span: span[0])
            for span in map(spans.__getitem__, range(first, len(spans))):
                if span[0] > end:
                    break
                if span in done or span[0] < start or span[1] > end:
                    continue
                # Insertions are made between statements, never inside another edit.
                if span[0] == span[1] and done:
                    continue
                pieces.append(code.text[start : span[0]])
                for part in self._parts[span]:
                    if not isinstance(part, str):
                        inner = part if isinstance(part, tuple) else code.span(part)
                        part = render(*inner, done | {span})
                    pieces.append(part)
                start = span[1]
            return "".join(pieces) + code.text[start:end]

        return render(0, len(code.text), frozenset())
