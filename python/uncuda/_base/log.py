"""uncuda's own output. All of it goes to stderr."""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import TYPE_CHECKING

from uncuda.exceptions import ValidationError

from . import settings

if TYPE_CHECKING:
    from collections.abc import Iterator
    from logging import Logger

NOT_THE_PROGRAM = frozenset({"torch", "uncuda", "typing_extensions", *sys.stdlib_module_names})
_said: set[str] = set()
_configured = False


def say(text: str) -> None:
    """Write one line to the current stderr. A closed stderr is not the program's problem."""
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stderr.write(f"uncuda: {text}\n")
        sys.stderr.flush()


@contextlib.contextmanager
def ending_if_not_run(program: str) -> Iterator[None]:
    """Around the start of a program. If that fails, the status is 126, as in a shell."""
    try:
        yield
    except OSError as error:
        say(f"error: cannot run {program}: {error.strerror}")
        raise SystemExit(126) from None


@functools.cache
def logger() -> Logger:
    """A function, so that `uncuda run` need not wait for `logging` to load."""
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(f"{record.levelname.lower()}: {record.getMessage()}")

    ours = logging.getLogger("uncuda")
    ours.addHandler(Handler())
    ours.propagate = False
    ours.setLevel(logging.WARNING)
    return ours


def warn_once(text: str) -> None:
    if text not in _said:
        _said.add(text)
        logger().warning(text)


def warn_that_cuda_refuses(reason: str, error: type[Exception] = RuntimeError) -> None:
    """For what has a plain meaning here, and so runs, unless uncuda is to be strict."""
    if settings.switch("STRICT"):
        raise error(f"CUDA refuses this: {reason}")
    warn_once(f"this runs here, but CUDA would refuse it: {reason}")


def _trace(what: str) -> None:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in NOT_THE_PROGRAM:
        frame = frame.f_back
    logger().debug("%s:%s: translated %s", frame.f_code.co_filename, frame.f_lineno, what)


def set_log_level(level: int | str | None = None) -> None:
    """Set the level of the `uncuda` logger; None means UNCUDA_LOG_LEVEL, or WARNING.

    DEBUG shows each translation with the caller's file and line.
    """
    from logging import DEBUG

    from uncuda import _core

    global _configured
    if level is None:
        level = settings.variable("LOG_LEVEL") or "WARNING"
    if isinstance(level, str):
        level = int(level) if level.isdecimal() else level.upper()
    try:
        logger().setLevel(level)
    except (TypeError, ValueError):
        raise ValidationError(
            f"the log level must be DEBUG, INFO, WARNING, ERROR or CRITICAL, not {level!r}"
        ) from None
    _core.set_tracer(_trace if logger().isEnabledFor(DEBUG) else None)
    _configured = True


def configure_from_environment() -> None:
    if not _configured and settings.variable("LOG_LEVEL"):
        set_log_level()
