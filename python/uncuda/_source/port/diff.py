"""A patch that `git apply` accepts, in the file's own bytes."""

from __future__ import annotations

import difflib
import io
import os


def _label(prefix: str, path: str) -> bytes:
    name = os.fsencode(f"{prefix}/{path}")
    escaped = b"".join(
        b"\\%03o" % byte if byte < 32 or byte > 126 or byte in b'"\\' else bytes([byte])
        for byte in name
    )
    if escaped != name:
        return b'"' + escaped + b'"'
    return name + b"\t" if b" " in name else name


def patch(path: str, old: bytes, new: bytes) -> bytes:
    """To be applied in this folder, or at the root for a file that lies outside it."""
    real = os.path.realpath(path)
    relative = os.path.relpath(real)
    name = real.lstrip(os.sep) if relative.startswith(os.pardir + os.sep) else relative
    before, after = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    lines = difflib.diff_bytes(
        difflib.unified_diff, before, after, _label("a", name), _label("b", name)
    )
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in lines
    )
