"""Keeps the parsed library headers that a source begins with, for its next build.

The key is their preprocessed text, so macros, folders and edits to headers need no tracking.
"""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

from uncuda._base import settings
from uncuda._build import cache, compilers
from uncuda._build.clang import Clang
from uncuda.exceptions import BuildError

from .translation import LINE_MARKER, messages

# Less text than this takes about a second to parse.
_LEAST_BYTES = 2 * 2**20
# torch's headers take up to 150 MiB, for each of two sides and a C++ file.
_LEAST_CACHE = 512 * 2**20
_ENTERS, _RETURNS, _IN_SYSTEM = b" 1", b" 2", b" 3"


def split(text: bytes, libraries: list[bytes]) -> tuple[bytes, bytes]:
    """What comes before the user's first token, with no trace of the user's files; and the rest.

    Each part is valid text, whose line markers say where its lines came from.
    """
    theirs = (b"<", *(os.path.join(folder, b"") for folder in libraries))
    text = b"\n" + text
    head, tail = [], []
    # For each file that is open, whether it is a library's.
    stack = [False]
    markers = LINE_MARKER.finditer(text)
    following = next(markers, None)
    while marker := following:
        following = next(markers, None)
        lines = text[marker.end() : following.start() if following else None]
        _, file, flags = marker.groups()
        left_library = False
        if _ENTERS in flags:
            # Whatever a library includes is part of it.
            stack.append(stack[-1] or _IN_SYSTEM in flags or file.startswith(theirs))
        elif _RETURNS in flags and len(stack) > 1:
            left_library = stack.pop()
        if stack[-1]:
            head += [marker[0], lines]
            continue
        if left_library:
            head.append(b'\n# 1 "source" 2')
        tail.append(marker[0].removesuffix(flags) if left_library else marker[0])
        if re.search(rb"\S", lines):
            tail.append(text[marker.end() :])
            return b"".join([b'# 1 "source"', *head, b"\n"]), b"".join(tail)
    return b"", text


def shorten(
    clang: Clang, command: list[str], prelude: bytes, text: bytes, libraries: list[bytes]
) -> tuple[bytes, list[str]]:
    """Returns the text that `command` must still compile, and the flags that supply the rest."""
    head, tail = split(text, libraries)
    if len(head) < _LEAST_BYTES or settings.cache_size() < _LEAST_CACHE:
        return text, []

    def make(output: Path) -> list[str]:
        file = output.with_name("headers")
        file.write_bytes(prelude + head)
        # The text goes into the result, since its file is about to be removed.
        emit = ["-Xclang", "-emit-pch", "-Xclang", "-fmodules-embed-all-files"]
        emit += ["-fpch-instantiate-templates", "-S", "-emit-llvm", "-o", str(output)]
        messages(compilers.execute([*command, *emit, str(file)]))
        return []

    try:
        entry = cache.Entry("headers", (clang, command, hashlib.sha256(head).hexdigest()))
        path = entry.obtain(make)
    except BuildError:
        # The cache is read-only, or the headers have an error, which is best shown in its place.
        return text, []
    return tail, ["-Xclang", "-include-pch", "-Xclang", str(path), "-Xclang", "-fno-validate-pch"]
