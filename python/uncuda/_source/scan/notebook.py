"""The code cells of a Jupyter notebook, and putting changed ones back."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .code import Code, Unreadable, split_lines

_DECODER = json.JSONDecoder()
_SEPARATORS = re.compile(r"[\s,:]*")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)([^\r\n]*)")
_PYTHON_CELL_MAGICS = ("time", "timeit", "capture", "prun", "debug", "python", "python3")
# What follows these on the line is Python.
_STATEMENT_MAGIC = re.compile(r"%(?:time|timeit|prun)(?:[ \t]+-[a-z][ \t]*\d*(?=\s))*[ \t]+(?=\S)")
_MAGIC = re.compile(r"([ \t]*(?:[\w.]+(?:, *[\w.]+)* *= *(?=[!%]))?)(?:[!%?]|[\w.*]+\?\??\s*$)")
_AUTOMAGIC = re.compile(r"()(?:pip3?|conda|cd|ls|pwd|env|cat|mkdir)[ \t]+[\w./~-]")


def _blank(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text)


def _masked_line(line: str, match: re.Match[str]) -> str:
    prefix, rest = match[1], line[match.end(1) :]
    if statement := _STATEMENT_MAGIC.match(rest):
        filler = "0;" if prefix.isspace() or not prefix else ""
        return prefix + filler.ljust(statement.end()) + rest[statement.end() :]
    return prefix + "0" + _blank(rest[1:])


def _error_line(lines: Sequence[str]) -> int | None:
    try:
        Code("".join(lines)).tree  # noqa: B018
    except Unreadable as error:
        return error.line
    return None


def _mask(text: str) -> str:
    """Only lines that Python refuses are masked, so `%` in strings and brackets is safe."""
    if magic := _CELL_MAGIC.match(text):
        writes_python = magic[1] in ("writefile", "file") and magic[2].strip().endswith(".py")
        if magic[1] not in _PYTHON_CELL_MAGICS and not writes_python:
            return _blank(text)
        text = _blank(magic[0]) + text[magic.end() :]
    lines = split_lines(text)
    for number, line in enumerate(lines):
        match = _MAGIC.match(line) or _AUTOMAGIC.match(line)
        if match is None:
            continue
        # An open string or bracket is reported at its start, which is on an earlier line.
        masked = _masked_line(line, match)
        if _error_line([*lines[:number], match[1] + "0\n"]) in (None, number + 1):
            lines[number] = masked
            following = number + 1
            while line.rstrip("\r\n").endswith("\\") and following < len(lines):
                line, lines[following] = lines[following], _blank(lines[following])
                following += 1
    return "".join(lines)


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
        self.codes = [Code(source, number, _mask(source)) for number, source in sources.items()]

    def _encoded(self, old: str, source: str) -> str:
        """In the layout of the JSON that it replaces."""
        ascii_only = old.isascii()
        if old.startswith('"'):
            return json.dumps(source, ensure_ascii=ascii_only)
        opening, closing = re.match(r"\[\s*", old), re.search(r"\s*\]$", old)
        assert opening and closing
        lines = (json.dumps(line, ensure_ascii=ascii_only) for line in split_lines(source))
        return opening[0] + f",{opening[0][1:] or ' '}".join(lines) + closing[0]

    def with_texts(self, texts: Sequence[str]) -> str:
        """Outputs, metadata and unchanged cells keep their very characters."""
        text = self._text
        _, start, _ = _member(text, text.index("{"), "cells")
        starts = [start for _, start, _ in _items(text, start)]
        for code, source in reversed(list(zip(self.codes, texts, strict=True))):
            if source != code.text and code.cell is not None:
                _, start, end = _member(text, starts[code.cell - 1], "source")
                text = text[:start] + self._encoded(text[start:end], source) + text[end:]
        return text
