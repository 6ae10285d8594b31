"""Whether a compiled file is whole, and the files that it was made from are unchanged."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

# Reading precompiled headers would be a twentieth of a quick rebuild.
_LARGE_BYTES = 64 * 2**20


def digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


def _state(path: str) -> list[int]:
    status = os.stat(path)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def describe(output: Path, inputs: Iterable[str], began_ns: int) -> str:
    """The stamp's text. An input that changed while the compiler ran is never current."""
    read: dict[str, object] = {}
    for path in inputs:
        content, state = digest(path), _state(path)
        read[path] = [state, content] if state[-1] <= began_ns else [None, None]
    return json.dumps(
        {"output": digest(output), "written": _state(str(output))[:2], "inputs": read}
    )


def is_current(stamp: Path, output: Path) -> bool:
    try:
        recorded = json.loads(stamp.read_bytes())
        size, modified, _ = _state(str(output))
        is_untouched = size > _LARGE_BYTES and [size, modified] == recorded.get("written")
        # An input is read only if it has been touched: torch has thousands of headers.
        return (is_untouched or digest(output) == recorded["output"]) and all(
            _state(path) == state or digest(path) == content
            for path, (state, content) in recorded["inputs"].items()
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False
