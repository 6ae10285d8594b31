"""A Python file or notebook as it was saved, and how to save it again."""

from __future__ import annotations

import codecs
import io
import os
import stat
import tokenize
from collections.abc import Sequence

from .code import Code, Unreadable
from .notebook import Notebook

MAX_FILE_MIB = 8
# Outputs hold images.
MAX_NOTEBOOK_MIB = 64

_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def read_bytes(path: str) -> bytes:
    limit = MAX_NOTEBOOK_MIB if path.lower().endswith(".ipynb") else MAX_FILE_MIB
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("not a regular file")
        if status.st_size > limit << 20:
            raise Unreadable(f"larger than {limit} MiB")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from None


def _encoding_of(content: bytes) -> str:
    """The coding line's, else UTF-8. Old files without one are usually Latin-1."""
    # A coding line is ASCII, but Python refuses a first line that is not UTF-8.
    start = content[:1000].decode("ascii", "ignore").encode()
    try:
        declared, _ = tokenize.detect_encoding(io.BytesIO(start).readline)
    except SyntaxError as error:
        raise Unreadable(error.msg, 1) from None
    if declared != "utf-8":
        return declared
    try:
        content.decode()
    except UnicodeDecodeError:
        return "latin-1"
    return declared


class Text:
    """Any text file."""

    def __init__(self, content: bytes) -> None:
        marked = (pair for pair in _BOMS if content.startswith(pair[0]))
        self._bom, self.encoding = next(marked, None) or (b"", _encoding_of(content))
        try:
            self.text = content[len(self._bom) :].decode(self.encoding)
        except (UnicodeError, LookupError) as error:
            raise Unreadable(f"not {self.encoding} text: {error}") from None
        if "\0" in self.text:
            raise Unreadable("a binary file")

    def encode(self, text: str) -> bytes:
        return self._bom + text.encode(self.encoding)


class Source:
    """Raises Unreadable. Nothing is parsed until a code's `tree` is asked for."""

    def __init__(self, path: str, content: bytes | None = None) -> None:
        self.content = read_bytes(path) if content is None else content
        self._file = Text(self.content)
        self._notebook = Notebook(self._file.text) if path.lower().endswith(".ipynb") else None
        #: One for a file; a notebook's share one namespace.
        self.codes = self._notebook.codes if self._notebook else [Code(self._file.text)]

    def with_texts(self, texts: Sequence[str]) -> bytes:
        """The file, with a text for each of `codes`."""
        return self._file.encode(self._notebook.with_texts(texts) if self._notebook else texts[0])
