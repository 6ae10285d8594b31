"""Lets the ranks of a job end together, when a run without computing ends by itself.

They vote through the report's notes. A collective could block a rank that steps differently from
the others, and a store dies with the rank that serves it.
"""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any

from uncuda._base import notes, settings

#: A rank that has not voted by then takes no steps of its own, or other ones.
_PATIENCE_S = 30

_earlier_notes: int | None = None
_ready_after: int | None = None
_is_alone = False


def _notes() -> list[dict[str, Any]]:
    folder = os.environ.get(settings.REPORT_FOLDER)
    return list(notes.read(Path(folder))) if folder else []


def _of_peers(kind: str) -> list[dict[str, Any]]:
    recent = [] if _earlier_notes is None else _notes()[_earlier_notes:]
    return [note for note in recent if note["kind"] == kind and note["pid"] != os.getpid()]


def join() -> None:
    """Call just before the job forms. What was noted before is about other jobs."""
    global _earlier_notes, _is_alone
    _earlier_notes, _is_alone = len(_notes()), False


def vote(step: int, is_ready: bool) -> None:
    """Say, at the end of each step, whether this rank has seen enough."""
    global _ready_after
    _ready_after = step if is_ready else None
    if _earlier_notes is not None:
        notes.note("vote", step=step, ready=is_ready)


def is_agreed() -> bool:
    """Whether every rank was ready after the last step. If so, collectives wait for no peer."""
    global _is_alone, _ready_after
    if _ready_after is None:
        return False
    peers = {note["pid"] for note in _of_peers("rank")}
    deadline = time.monotonic() + _PATIENCE_S
    while not _is_alone:
        votes = {n["pid"]: n["ready"] for n in _of_peers("vote") if n["step"] == _ready_after}
        if not all(votes.values()):
            _ready_after = None
            return False
        _is_alone = peers <= votes.keys() or time.monotonic() > deadline
        time.sleep(0 if _is_alone else 0.02)
    return True


def is_alone() -> bool:
    return _is_alone


def go_on_alone() -> bool:
    """After a collective has failed: whether that is because a peer has ended by itself."""
    global _is_alone
    _is_alone = bool(_of_peers("ended"))
    return _is_alone
