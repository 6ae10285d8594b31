"""What `--sanitize` has found in any process, as `src/checks/findings.cpp` writes it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from uncuda._base import settings

_FILE = "findings"


def collect_in(folder: Path) -> dict[str, str]:
    """The variable that makes processes leave their findings there."""
    (folder / _FILE).touch()
    return {settings.FINDINGS: str(folder / _FILE)}


def _parsed(text: str) -> dict[str, Any]:
    heading, *sides, fix = (line.strip() for line in text.strip().split("\n"))
    kind, _, summary = heading.partition(": ")
    return {"kind": kind, "summary": summary, "sides": sides, "fix": fix.removeprefix("Fix: ")}


def read(folder: Path) -> list[dict[str, Any]]:
    texts = (folder / _FILE).read_text(encoding="utf-8", errors="replace").split("\0")[:-1]
    return list(map(_parsed, dict.fromkeys(texts)))


def tally(found: list[dict[str, Any]]) -> str:
    kinds = ", ".join(dict.fromkeys(finding["kind"] for finding in found))
    return f"--sanitize has {len(found)} finding{'s' * (len(found) != 1)}: {kinds}"
