"""A file as it was saved, and how to save it again."""

from __future__ import annotations

import codecs
import functools
import io
import json
import os
import stat
import tokenize
from collections.abc import Sequence

from uncuda._base.text import decode

from . import limits, tokens
from .code import Code, Unreadable
from .kinds import Kind, kind_of
from .notebook import Notebook

# Python's "utf-16" and "utf-32" read either byte order, but write only the machine's.
_BIG_ENDIAN = {codecs.BOM_UTF16_BE: "utf-16-be", codecs.BOM_UTF32_BE: "utf-32-be"}


def read_bytes(path: str) -> bytes:
    limit = limits.MAX_BYTES[kind_of(path)]
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("not a regular file")
        if status.st_size > limit:
            raise Unreadable(f"larger than {limits.in_units(limit)}")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from None


def _prescribed_encoding(kind: Kind, content: bytes) -> str:
    if kind is Kind.NOTEBOOK:
        return json.detect_encoding(content)
    if content.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    # A coding line is ASCII, but tokenize refuses one that follows or holds any other text.
    # From Python 3.14 it also refuses the null bytes of UTF-16.
    start = content[:1000].decode("ascii", "ignore").encode().replace(b"\0", b"?")
    try:
        return tokenize.detect_encoding(io.BytesIO(start).readline)[0]
    except SyntaxError as error:
        if kind in (Kind.PYTHON, Kind.PIP):
            raise Unreadable(error.msg, 1) from None
        return "utf-8"


class Text:
    """Any text file. Raises Unreadable."""

    def __init__(self, path: str, content: bytes | None = None) -> None:
        self.content = read_bytes(path) if content is None else content
        prescribed = _prescribed_encoding(kind_of(path), self.content)
        try:
            self.text, self._encoding = decode(self.content, prescribed)
        except LookupError:
            raise Unreadable(f"{prescribed} is not an encoding of text", 1) from None
        if prescribed not in ("utf-8", self._encoding):
            raise Unreadable(f"not {prescribed} text, though it is marked as such")
        if "\0" in self.text:
            raise Unreadable("a binary file")

    def encode(self, text: str) -> bytes:
        """In the file's own encoding, and with its byte-order mark."""
        for mark, encoding in _BIG_ENDIAN.items():
            if self.content.startswith(mark):
                return mark + text.encode(encoding)
        return text.encode(self._encoding)


class Source:
    """Python or a notebook. Raises Unreadable. Nothing is parsed until a `tree` is asked for."""

    def __init__(self, path: str, content: bytes | None = None) -> None:
        self._file = Text(path, content)
        self.content = self._file.content
        self._notebook = Notebook(self._file.text) if kind_of(path) is Kind.NOTEBOOK else None
        #: One for a file; a notebook's share one namespace.
        self.codes = self._notebook.codes if self._notebook else [Code(self._file.text)]

    @functools.cached_property
    def is_too_long(self) -> bool:
        """To be parsed."""
        left = limits.MAX_TOKENS
        if sum(len(code.python) for code in self.codes) > left:
            for code in self.codes:
                left -= tokens.count(code.python, max(left, 0))
        return left < 0

    def refuse_if_too_long(self) -> None:
        if self.is_too_long:
            raise Unreadable(
                f"more than {limits.MAX_TOKENS:,} tokens of Python: split it, or move its data out"
            )

    def with_texts(self, texts: Sequence[str]) -> bytes:
        """The file, with a text for each of `codes`."""
        return self._file.encode(self._notebook.with_texts(texts) if self._notebook else texts[0])
