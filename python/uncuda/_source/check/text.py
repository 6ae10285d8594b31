"""Findings as a compiler prints them, and a verdict on the whole."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence

from uncuda._base import marks

from .report import NEEDS_WRAPPER, TRANSPARENT, UNKNOWN, UNSUPPORTED, CheckReport, totals

LEVELS = {TRANSPARENT: "note", NEEDS_WRAPPER: "note", UNKNOWN: "warning", UNSUPPORTED: "error"}


def _printable(text: str) -> str:
    """Users' text must not reach the terminal's controls."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text.replace("\t", "    "))


def _width(text: str) -> int:
    marks = (c for c in _printable(text) if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in marks)


def _where(file: str, cell: int | None, *numbers: int | None) -> str:
    return ":".join(map(str, filter(None, (file, cell and f"cell {cell}", *numbers))))


def _findings(report: CheckReport) -> Iterator[str]:
    for reason, line, cell in report.problems:
        yield f"{_where(report.file, cell, line)}: warning: not checked: {reason}"
    for found in report.dependencies:
        where = _where(report.file, found.cell, found.line, found.column)
        yield f"{where}: {LEVELS[found.status]}: {found.api_call}: {found.outcome}"
        if found.excerpt:
            yield f"{found.line:>6} | {found.excerpt}"
            yield f"{'':>6} | {' ' * _width(found.excerpt[: found.excerpt_column - 1])}^"
        if found.status in (UNKNOWN, UNSUPPORTED) or found.kind == "requirement":
            yield f"{'':>6} = {found.suggestion}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _verdict(reports: Sequence[CheckReport], backend: str) -> Iterator[str]:
    total = totals(reports, backend)
    seen = total["counts"]
    yield (
        f"{_counted(total['total_cuda_refs'], 'use')} of CUDA in {_counted(len(reports), 'file')}: "
        f"{seen[TRANSPARENT]} unchanged, {seen[NEEDS_WRAPPER]} translated, "
        f"{seen[UNKNOWN]} uncertain, {seen[UNSUPPORTED]} unsupported. "
        f"Difficulty: {total['migration_difficulty']}."
    )
    if unread := sum(bool(report.problems) for report in reports):
        yield f"{marks.WARNING} {_counted(unread, 'file')} could not be checked in full."
    if seen[UNSUPPORTED]:
        yield f"{marks.ERROR} On {backend}, the lines marked as errors will not run."
    elif seen[UNKNOWN]:
        yield f"[??] On {backend}, it may run; see the warnings, and try `uncuda run`."
    elif not reports:
        yield f"{marks.SKIPPED} There was nothing to check."
    elif not unread:
        how = "under `uncuda run`" if seen[NEEDS_WRAPPER] else "as it is"
        yield f"{marks.OK} On {backend}, nothing was found that stops it from running {how}."


def render(reports: Sequence[CheckReport], backend: str) -> str:
    lines = [line for report in reports for line in _findings(report)]
    lines += [""] if lines else []
    return "\n".join(map(_printable, (*lines, *_verdict(reports, backend))))
