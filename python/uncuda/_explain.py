"""The line that follows the traceback of an uncaught error, when uncuda knows its cause."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import _uncuda_startup

from . import _log, _settings

if TYPE_CHECKING:
    from ._backends.target import Target
    from ._journal import Journal


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The errors that the traceback shows, last first."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def explain(error: BaseException) -> None:
    from .ecosystem import _obstacles

    if _settings.switch("NO_PATCH"):
        return
    for link in _chain(error):
        if line := _obstacles.explain(link):
            _log.say(line)
            return


def install(target: Target, journal: Journal) -> None:
    journal.on_undo(_uncuda_startup.explain_uncaught_errors())
