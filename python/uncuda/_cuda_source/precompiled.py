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

from .translation import messages

# Less text than this takes about a second to parse.
_LEAST_BYTES = 2 * 2**20
# torch's headers take up to 170 MiB, for each of two sides and a C++ file.
_LEAST_CACHE = 768 * 2**20
_MARKER = re.compile(rb"\n# \d")
_EMIT = [
    *("-S", "-emit-llvm", "-Xclang", "-emit-pch", "-fpch-instantiate-templates"),
    # The text goes into the result, since its file is about to be removed.
    *("-Xclang", "-fmodules-embed-all-files"),
]
# clang leaves the virtual functions of templates to whatever next instantiates anything. This
# does, in a second header on top of the first, or they would take two thirds of each build.
_INSTANTIATION = b"""template <int> void uncuda_template() {}
inline void uncuda_instantiation() { uncuda_template<0>(); }
"""


def split(text: bytes, libraries: list[bytes]) -> tuple[bytes, bytes]:
    """What comes before the user's first token, with no trace of the user's files; and the rest.

    Each part is valid text, whose line markers say where its lines came from.
    """
    theirs = b"|".join(re.escape(os.path.join(folder, b"")) for folder in libraries)
    # The system's files have a further flag, 3.
    users_marker = re.compile(rb'(\n# \d+ "(?!<|%b).*")( [12])?(?=\n)' % theirs)
    text = b"\n" + text
    head, tail, position = [b'# 1 "source"'], [], 0
    for marker in users_marker.finditer(text):
        if library := text[position : marker.start()]:
            if marker[2] != b" 2":
                # A library has included a file of the user's.
                break
            head += [library, b'\n# 1 "source" 2']
        tail.append(marker[1] if library else marker[0])
        following = _MARKER.search(text, marker.end())
        position = following.start() if following else len(text)
        if text[marker.end() : position].strip():
            return b"".join([*head, b"\n"]), b"".join([*tail, text[marker.end() :]])
    return b"", text


def _using(header: Path) -> list[str]:
    return ["-Xclang", "-include-pch", "-Xclang", str(header), "-Xclang", "-fno-validate-pch"]


def shorten(
    clang: Clang, command: list[str], prelude: bytes, text: bytes, libraries: list[bytes]
) -> tuple[bytes, list[str]]:
    """Returns the text that `command` must still compile, and the flags that supply the rest."""
    head, tail = split(text, libraries)
    if len(head) < _LEAST_BYTES or settings.cache_size() < _LEAST_CACHE:
        return text, []

    def precompile(part: bytes, earlier: Path | None) -> Path:
        def make(output: Path) -> list[str]:
            file = output.with_name("headers")
            file.write_bytes(part)
            after = _using(earlier) if earlier else []
            messages(compilers.execute([*command, *after, *_EMIT, str(file), "-o", str(output)]))
            return [str(earlier)] if earlier else []

        recipe = clang, command, hashlib.sha256(part).hexdigest(), earlier
        return cache.Entry("headers", recipe).obtain(make)

    try:
        return tail, _using(precompile(_INSTANTIATION, precompile(prelude + head, None)))
    except BuildError:
        # The cache is read-only, or the headers have an error, which is best shown in its place.
        return text, []
