"""Finds CANN, Huawei's toolkit for Ascend. Needs no torch."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._journal import Journal

HOME_VARIABLE = "ASCEND_HOME_PATH"
USUAL_HOMES = (
    "/usr/local/Ascend/ascend-toolkit/latest",
    "/usr/local/Ascend/latest",
    "~/Ascend/ascend-toolkit/latest",
)


def find_home() -> Path | None:
    """The variable wins even when it names no folder, since CANN's own tools will follow it."""
    named = os.environ.get(HOME_VARIABLE)
    places = [named] if named else map(os.path.expanduser, USUAL_HOMES)
    return next((Path(place) for place in places if os.path.isdir(place)), None)


def why_not_found() -> str:
    if named := os.environ.get(HOME_VARIABLE):
        return f"{HOME_VARIABLE} is {named}, which is not a folder"
    return f"{HOME_VARIABLE} is not set, and none of {', '.join(USUAL_HOMES)} exists"


def version_in(home: Path) -> str | None:
    for pattern in ("ascend_*_install.info", "*/ascend_*_install.info"):
        with contextlib.suppress(OSError):
            for path in sorted(home.glob(pattern)):
                text = path.read_text(encoding="utf-8", errors="replace")
                if found := re.search(r"^version=(\S+)", text, re.MULTILINE):
                    return found[1]
    return None


def export_home(journal: Journal) -> None:
    """Libraries that build for Ascend read the variable, and do not search."""
    if not os.environ.get(HOME_VARIABLE) and (home := find_home()):
        journal.set_variable(HOME_VARIABLE, str(home))
