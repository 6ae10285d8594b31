"""What a build for the virtual GPU would refuse, in CUDA files and in Python's strings."""

from __future__ import annotations

import ast
import contextlib
import os
import re
from collections.abc import Iterator

from uncuda import _kernels
from uncuda._base.text import decode
from uncuda._build import cccl

from ..scan.code import Code, Unreadable
from ..scan.kinds import Kind, kind_of
from ..scan.source import read_bytes
from .verdicts import Use

_Found = tuple[Code, int, int, Use]
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*[<"]([^">\n]+)', re.MULTILINE)


def _refusals(source: bytes) -> Iterator[tuple[int, Use]]:
    for _, line, feature, advice in sorted(_kernels.scan(source, b"")):
        yield line, Use("extension", feature, advice=advice)
    for match in () if cccl.folder() else _INCLUDE.finditer(source):
        header = os.fsdecode(match[1])
        # torch needs that one, so uncuda has a small one of its own.
        if (library := cccl.library_of(header)) and header != "thrust/complex.h":
            line = source.count(b"\n", 0, match.start()) + 1
            yield (
                line,
                Use("extension", f"{library} without its headers", advice=cccl.HOW_TO_INSTALL),
            )
            return


def _own_headers(path: str, source: bytes, seen: set[str]) -> Iterator[tuple[int, str, bytes]]:
    """Those beside the file that are not checked for their own sake, each with its line."""
    for match in _INCLUDE.finditer(source):
        header = os.path.normpath(os.path.join(os.path.dirname(path), os.fsdecode(match[1])))
        if kind_of(header) is Kind.CUDA or not os.path.isfile(header):
            continue
        if (real := os.path.realpath(header)) not in seen:
            seen.add(real)
            with contextlib.suppress(Unreadable):
                yield source.count(b"\n", 0, match.start()) + 1, header, read_bytes(header)


def _refusals_in_headers(path: str, source: bytes) -> Iterator[tuple[int, Use]]:
    """The first that each `#include` leads to."""
    seen: set[str] = set()
    for line, header, text in _own_headers(path, source, seen):
        waiting = [(header, text)]
        while waiting:
            header, text = waiting.pop()
            if first := next(_refusals(text), None):
                name = f"{first[1].name} in {os.path.basename(header)}:{first[0]}"
                yield line, Use("extension", name, advice=first[1].advice)
                break
            waiting += [each[1:] for each in _own_headers(header, text, seen)]


def in_file(path: str, source: bytes) -> list[_Found]:
    """The file itself, if nothing in it is refused."""
    text = decode(source)[0].removeprefix("\ufeff")
    code = Code(text.replace("\r\n", "\n").replace("\r", "\n"))
    plain = code.text.encode()
    refused = sorted([*_refusals(plain), *_refusals_in_headers(path, plain)], key=lambda it: it[0])
    found = [(code, max(1, min(line, len(code.lines))), 1, use) for line, use in refused]
    return found or [(Code(""), 1, 1, Use("extension", os.path.basename(path)))]


def in_strings(code: Code) -> Iterator[_Found]:
    for node in ast.walk(code.tree):
        text = node.value if isinstance(node, ast.Constant) else None
        if not isinstance(text, str) or not any(
            w in text for w in ("__global__", "__device__", "#include")
        ):
            continue
        assert isinstance(node, ast.Constant)
        first, last = node.lineno, min(node.end_lineno or node.lineno, len(code.lines))
        # Escaped line ends, as in printf("\\n"), move the value's lines away from the file's.
        written = "".join(code.lines[first - 1 : last])
        for line, use in _refusals(text.encode(errors="replace")):
            wanted = text.split("\n")[line - 1 : line]
            at = written.find(wanted[0].strip()) if wanted else -1
            offset = written.count("\n", 0, at) if at >= 0 else line - 1
            yield code, min(first + offset, last), 1, use
