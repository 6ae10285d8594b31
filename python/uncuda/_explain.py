"""The line that follows the traceback of an uncaught error, when uncuda knows its cause."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import _uncuda_startup

from . import _log, _settings

if TYPE_CHECKING:
    from ._backends.target import Target
    from ._journal import Journal

# How uncuda itself refuses what CUDA would. These errors give their own reasons.
_IMITATIONS = (
    "CUDA out of memory",
    "CUDA error: invalid device ordinal",
    "CUDA error: operation not permitted when stream is capturing",
)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The errors that the traceback shows, last first."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def title_of(code: dict[str, Any]) -> str:
    if code["table"] == "torch-npu":
        return f"{code['title']} {code['name']}"
    return f"{code['title']} {code['number']}" + (f" ({code['name']})" if code["name"] else "")


def _stands_in_for_cuda() -> bool:
    from ._activation import active_target

    target = active_target()
    return target is not None and target.record.backend.value not in ("cuda", "rocm")


def _explain_code(error: BaseException) -> str | None:
    try:
        from ._probe import scan_log

        text = str(error)
    except Exception:
        # Such as a broken `__str__`. A second traceback would bury the program's own.
        return None
    if any(words in text for words in _IMITATIONS) and _stands_in_for_cuda():
        return None
    codes = scan_log([text.encode(errors="replace")])
    if not codes:
        return None
    # An ERR code names only the kind of fault, so any other says more.
    code = min(codes, key=lambda code: code["table"] == "torch-npu")
    return (
        f"{title_of(code)}: {code['meaning']}. Likely cause: {code['cause']}. Fix: {code['fix']}."
    )


def explain(error: BaseException) -> None:
    from .ecosystem import _obstacles

    if _settings.switch("NO_PATCH"):
        return
    for link in _chain(error):
        if line := _obstacles.explain(link) or _explain_code(link):
            _log.say(line)
            return


def install(target: Target, journal: Journal) -> None:
    journal.on_undo(_uncuda_startup.explain_uncaught_errors())
