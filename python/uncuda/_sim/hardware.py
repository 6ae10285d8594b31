"""What the virtual GPU stands for."""

from __future__ import annotations

import re
from typing import NamedTuple

from uncuda._backends.target import host_memory
from uncuda._tables.gpus import Profile


class Hardware(NamedTuple):
    gpus: int = 1
    profile: Profile | None = None
    memory: int | None = None

    @property
    def name(self) -> str:
        return f"{self.profile.name} (virtual)" if self.profile else "uncuda virtual GPU"

    @property
    def capacity(self) -> int:
        return self.memory or (self.profile.memory if self.profile else host_memory())


def visible_count(count: int, listed: str | None) -> int:
    """As in CUDA, the list ends at its first invalid entry, and a repeat voids it."""
    if listed is None:
        return count
    seen: list[int] = []
    for entry in map(str.strip, listed.split(",")):
        if not re.fullmatch("[0-9]{1,9}", entry) or int(entry) >= count:
            break
        if int(entry) in seen:
            return 0
        seen.append(int(entry))
    return len(seen)
