"""Whether torch imports. It takes seconds to find out, so only `doctor --full` does."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator

from uncuda._backends import installed
from uncuda._base import settings


def _failure() -> str | None:
    limit = 3 * installed.time_limit()
    try:
        attempt = subprocess.run(
            [sys.executable, "-c", "import torch"],
            env={name: value for name, value in os.environ.items() if name != settings.INHERITED},
            cwd=os.sep,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=limit,
        )
    except subprocess.TimeoutExpired:
        return f"it took more than {limit:g} s"
    if attempt.returncode < 0:
        return f"it was ended by signal {-attempt.returncode}"
    last_line = attempt.stderr.strip().rpartition("\n")[2]
    return (last_line or f"it exited with {attempt.returncode}") if attempt.returncode else None


def problems() -> Iterator[tuple[str, str]]:
    """Yield what is wrong, and its fix."""
    if failure := _failure():
        fix = "Reinstall torch, and its vendor adapter if you have one."
        yield f"`import torch` fails: {failure}", fix
