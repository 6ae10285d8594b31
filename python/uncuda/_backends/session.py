"""The activation that is in force, for the parts that only ask about it."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, NamedTuple

from uncuda._base.platform import system

if TYPE_CHECKING:
    from uncuda._base.journal import Journal

    from .target import Target


class Session(NamedTuple):
    target: Target
    journal: Journal


#: Held while `current` is read, and throughout an activation or its undoing.
lock = threading.RLock()
current: Session | None = None

# A child forked in the middle of an activation would inherit half of it.
system.register_at_fork(before=lock.acquire, after_in_parent=lock.release)
system.register_at_fork(after_in_child=lambda: lock._at_fork_reinit())  # type: ignore[attr-defined]


def active_target() -> Target | None:
    with lock:
        return current.target if current else None


def is_activated() -> bool:
    return active_target() is not None
