"""What a process tells the report in words: one line of JSON each, written at once."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import log, settings

_FILE = "notes.jsonl"
_written: set[str] = set()


def note(kind: str, **facts: Any) -> None:
    """Does nothing without a report, or if this process has already said the same."""
    folder = os.environ.get(settings.REPORT_FOLDER)
    line = json.dumps({"kind": kind, "pid": os.getpid(), **facts})
    if folder and line not in _written:
        _written.add(line)
        # Not `open`, which a run without computing watches.
        with contextlib.suppress(OSError):
            file = os.open(Path(folder, _FILE), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            try:
                os.write(file, f"{line}\n".encode())
            finally:
                os.close(file)


def warn(sentence: str) -> None:
    """A caveat for the report that is also said at once."""
    log.warn_once(sentence)
    note("caveat", text=sentence)


def read(folder: Path) -> Iterator[dict[str, Any]]:
    """Those of all processes, in the order of their writing."""
    with contextlib.suppress(FileNotFoundError):
        for line in (folder / _FILE).read_bytes().splitlines():
            with contextlib.suppress(ValueError):
                yield json.loads(line)
