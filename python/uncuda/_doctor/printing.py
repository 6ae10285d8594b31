"""Fits text to the terminal. The doctor's report itself is made in src/probe/printing.cpp."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from uncuda import _probe


def plain(value: Any) -> str:
    """Libraries and other people's cards must not reach the terminal's controls."""
    text = "-" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", text)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def table(rows: Iterable[Sequence[Any]]) -> list[str]:
    return _probe.table([list(map(plain, row)) for row in rows])


def render(result: dict[str, Any], verbose: bool) -> str:
    return "\n".join(map(plain, _probe.render(result, verbose).split("\n")))
