"""The code cells of a Jupyter notebook, and putting changed ones back."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from . import limits, tokens
from .code import Code, Unreadable, split_lines
from .kinds import Kind

_DECODER = json.JSONDecoder()
_SEPARATORS = re.compile(r"[\s,:]*")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)?")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)([^\r\n]*)")
_PYTHON_CELL_MAGICS = ("time", "timeit", "capture", "prun", "debug", "python", "python3")
# What follows these on the line is Python.
_STATEMENT_MAGIC = re.compile(r"%(?:time|timeit|prun)(?:[ \t]+-[a-z][ \t]*\d*(?=\s))*[ \t]+(?=\S)")
_MAGIC = re.compile(r"([ \t]*(?:[\w.]+(?:, *[\w.]+)* *= *(?=[!%]))?)(?:[!%?]|[\w.*]+\?\??\s*$)")
_AUTOMAGIC = re.compile(r"()(?:pip3?|conda|cd|ls|pwd|env|cat|mkdir)[ \t]+[\w./~-]")
_MAY_HOLD_MAGIC = re.compile(f"[!%?]|{_AUTOMAGIC.pattern}")


def _blank(text: str) -> str:
    return re.sub(r"[^\r\n]+", lambda run: " " * len(run[0]), text)


def _masked_line(line: str, match: re.Match[str]) -> str:
    prefix, rest = match[1], line[match.end(1) :]
    if statement := _STATEMENT_MAGIC.match(rest):
        filler = "0;" if prefix.isspace() or not prefix else ""
        return prefix + filler.ljust(statement.end()) + rest[statement.end() :]
    return prefix + "0" + _blank(rest[1:])


def _line_at(text: str, start: int) -> str:
    return _LINE.match(text, start)[0]  # type: ignore[index]


def _mask(text: str) -> str:
    """A magic starts a statement, so `%` in strings and brackets is safe."""
    if magic := _CELL_MAGIC.match(text):
        writes = magic[1] in ("writefile", "file") and magic[2].strip().lower().endswith(".py")
        if magic[1] not in _PYTHON_CELL_MAGICS and not writes:
            return _blank(text)
        text = _blank(magic[0]) + text[magic.end() :]
    if not _MAY_HOLD_MAGIC.search(text):
        return text
    unescaped, masked = tokens.without_escapes(text), io.StringIO(newline="")
    while (start := masked.tell()) < len(text):
        line = _line_at(text, start)
        if match := _MAGIC.match(line) or _AUTOMAGIC.match(line):
            masked.write(_masked_line(line, match))
            while line.rstrip("\r\n").endswith("\\"):
                masked.write(_blank(line := _line_at(text, masked.tell())))
        else:
            masked.write(text[start : tokens.end_of_statement(unescaped, start)])
    return masked.getvalue()


def _has_too_many_values(text: str) -> bool:
    def exceeds(part: str) -> bool:
        return sum(map(part.count, ",[{")) > limits.MAX_JSON_VALUES

    return exceeds(text) and exceeds(re.sub(r'"[^"]*"', "", tokens.without_escapes(text)))


def _items(text: str, start: int) -> Iterator[tuple[Any, int, int]]:
    """The values, and in an object the keys too, of the container that opens at `start`."""
    position = start + 1
    while text[position := _SEPARATORS.match(text, position).end()] not in "]}":  # type: ignore[union-attr]
        value, end = _DECODER.raw_decode(text, position)
        yield value, position, end
        position = end


def _member(text: str, start: int, name: str) -> tuple[Any, int, int]:
    items = _items(text, start)
    return next(value for key, value in zip(items, items, strict=True) if key[0] == name)


class Notebook:
    def __init__(self, text: str) -> None:
        self._text = text
        if _has_too_many_values(text):
            raise Unreadable(f"more than {limits.MAX_JSON_VALUES:,} JSON values: clear its outputs")
        try:
            cells = json.loads(text)["cells"]
            sources = {
                number: "".join(cell["source"])
                for number, cell in enumerate(cells, 1)
                if cell["cell_type"] == "code"
            }
        except json.JSONDecodeError as error:
            raise Unreadable(f"not valid JSON: {error.msg}", error.lineno) from None
        except RecursionError:
            raise Unreadable("its JSON is nested too deeply") from None
        except (KeyError, TypeError, ValueError):
            raise Unreadable("not a notebook of format 4") from None
        if len(sources) > limits.MAX_CELLS:
            raise Unreadable(f"more than {limits.MAX_CELLS:,} cells of code")
        if sum(map(len, sources.values())) > (most := limits.MAX_BYTES[Kind.PYTHON]):
            raise Unreadable(f"more than {limits.in_units(most)} of code")
        self.codes = [Code(source, number, _mask(source)) for number, source in sources.items()]

    def _encoded(self, old: str, source: str) -> str:
        """In the layout of the JSON that it replaces."""
        ascii_only = old.isascii()
        if old.startswith('"'):
            return json.dumps(source, ensure_ascii=ascii_only)
        opening, closing = re.match(r"\[\s*", old), old[len(old[:-1].rstrip()) :]
        assert opening
        lines = (json.dumps(line, ensure_ascii=ascii_only) for line in split_lines(source))
        return opening[0] + f",{opening[0][1:] or ' '}".join(lines) + closing

    def with_texts(self, texts: Sequence[str]) -> str:
        """Outputs, metadata and unchanged cells keep their very characters."""
        text = self._text
        _, start, _ = _member(text, text.index("{"), "cells")
        starts = [start for _, start, _ in _items(text, start)]
        pieces: list[str] = []
        done = 0
        for code, source in zip(self.codes, texts, strict=True):
            if source != code.text and code.cell is not None:
                _, start, end = _member(text, starts[code.cell - 1], "source")
                pieces += (text[done:start], self._encoded(text[start:end], source))
                done = end
        return "".join((*pieces, text[done:]))
