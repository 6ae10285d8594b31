"""Findings as SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from uncuda._base.files import relative_path
from uncuda._base.version import __version__

from .report import CheckReport
from .text import LEVELS
from .verdicts import KINDS

_RULES = {**KINDS, "unreadable": "A file that could not be checked"}


def _artifact(file: str) -> dict[str, str]:
    if (relative := relative_path(file)) is None:
        return {"uri": Path(file).absolute().as_uri()}
    return {"uri": quote(os.fsencode(relative)), "uriBaseId": "%SRCROOT%"}


def _result(
    rule: str, level: str, text: str, file: str, cell: int | None, line: int | None, column: int
) -> dict[str, Any]:
    if cell:
        # A cell's lines are not the file's.
        text, line, column = f"Cell {cell}, line {line or 1}: {text}", 1, 1
    location = {
        "artifactLocation": _artifact(file),
        "region": {"startLine": line or 1, "startColumn": column},
    }
    return {
        "ruleId": rule,
        "level": level,
        # Single braces would be placeholders.
        "message": {"text": text.replace("{", "{{").replace("}", "}}")},
        "locations": [{"physicalLocation": location}],
    }


def _results(report: CheckReport) -> Iterator[dict[str, Any]]:
    for reason, line, cell in report.problems:
        yield _result("unreadable", "warning", f"Not checked: {reason}", report.file, cell, line, 1)
    for found in report.dependencies:
        text = f"{found.api_call} on {report.backend}: {found.outcome} {found.suggestion}"
        where = (report.file, found.cell, found.line, found.column)
        yield _result(found.kind, LEVELS[found.status], text, *where)


def document(reports: Sequence[CheckReport]) -> dict[str, Any]:
    rules = [{"id": name, "shortDescription": {"text": text}} for name, text in _RULES.items()]
    run = {
        "tool": {"driver": {"name": "uncuda", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [result for report in reports for result in _results(report)],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}
