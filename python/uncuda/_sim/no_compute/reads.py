"""Where unknown values leave torch, and may steer the program."""

from __future__ import annotations

import fnmatch
import functools
import itertools
import sys
import traceback
from collections.abc import Callable
from typing import Any

import torch

from uncuda._base import log, notes, paths
from uncuda._base.journal import Journal
from uncuda._torch import values
from uncuda._torch.redirect import routes

_MANY_REPEATS = 10_000
#: The latest place, and how often in a row.
_repeats: list[Any] = [None, 0]
_noted: set[tuple[Any, ...]] = set()


@functools.cache
def _is_installed(file: str) -> bool:
    return any(fnmatch.fnmatch(file, pattern) for pattern in paths.library_patterns())


def note_assumption(assumption: str) -> None:
    """Only the first for each line is kept."""
    places = (
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_stack(sys._getframe())
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in log.NOT_THE_PROGRAM
    )
    place = next(places, ("", 0))
    _repeats[:] = place, _repeats[1] + 1 if _repeats[0] == place else 1
    if _repeats[1] == _MANY_REPEATS:
        log.warn_once(
            f"{place[0]}:{place[1]} has met an unknown value {_MANY_REPEATS:,} times in a row. "
            "If it waits for that to change, it will not end without computing."
        )
    own = (each for each in itertools.chain([place], places) if not _is_installed(each[0]))
    caller = next(own, (None, None))
    if (place, caller) not in _noted:
        _noted.add((place, caller))
        where = dict(
            zip(("file", "line", "caller_file", "caller_line"), (*place, *caller), strict=True)
        )
        notes.note("assumed", **where, assumption=assumption)


def _reading_made_up_values(original: Callable[..., Any]) -> Callable[..., Any]:
    """For a method that reads a tensor's memory itself."""

    def read(self: Any, *args: Any, **kwargs: Any) -> Any:
        is_plain = not torch._C._dispatch_keys(self).has(torch._C.DispatchKey.Python)
        if not (is_plain and torch._C._has_storage(self) and values.is_unknown(self)):
            return original(self, *args, **kwargs)
        if self.is_cpu or kwargs.get("force") or original.__name__ == "tolist":
            note_assumption("read unknown values as made-up ones")
            made_up = torch.ops._uncuda.with_values(self.detach().cpu())
            self = made_up.requires_grad_(self.requires_grad)
        return original(self, *args, **kwargs)

    return read


def install(journal: Journal) -> None:
    for name in ("tolist", "numpy"):
        routes.wrap(journal, torch.Tensor, name, None, _reading_made_up_values)
