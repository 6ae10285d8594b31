"""What `check` finds. The names and fields are cuda-morph's, with more added."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

TRANSPARENT, NEEDS_WRAPPER, UNSUPPORTED, UNKNOWN = STATUSES = (
    "transparent",
    "needs_wrapper",
    "unsupported",
    "unknown",
)


@dataclasses.dataclass(frozen=True)
class CudaDependency:
    api_call: str
    line: int
    status: str
    #: What to do.
    suggestion: str
    #: In characters, from 1.
    column: int
    #: In a notebook, counting all cells from 1; `line` is then within the cell.
    cell: int | None
    kind: str
    #: What will happen on the back end.
    outcome: str
    #: The line, or the part of a long one around the column.
    excerpt: str
    excerpt_column: int


class Problem(NamedTuple):
    """Why a file or a cell was not checked."""

    reason: str
    line: int | None = None
    cell: int | None = None


@dataclasses.dataclass
class CheckReport:
    file: str
    backend: str
    dependencies: list[CudaDependency] = dataclasses.field(default_factory=list)
    problems: list[Problem] = dataclasses.field(default_factory=list)
    lines: int = 0

    @property
    def total_cuda_refs(self) -> int:
        return len(self.dependencies)

    @property
    def migration_difficulty(self) -> str:
        return difficulty([self])

    def summary(self) -> str:
        from . import text

        return text.render([self], self.backend)

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": self.file,
            **totals([self], self.backend),
            "dependencies": [dict(vars(found)) for found in self.dependencies],
            "problems": [problem._asdict() for problem in self.problems],
        }


def counts(reports: Sequence[CheckReport]) -> dict[str, int]:
    seen = collections.Counter(found.status for each in reports for found in each.dependencies)
    return {status: seen[status] for status in STATUSES}


def difficulty(reports: Sequence[CheckReport]) -> str:
    seen = counts(reports)
    if seen[UNSUPPORTED]:
        return "hard"
    if seen[UNKNOWN] or any(report.problems for report in reports):
        return "moderate"
    return "easy" if any(seen.values()) else "trivial"


def totals(reports: Sequence[CheckReport], backend: str) -> dict[str, Any]:
    return {
        "total_cuda_refs": sum(report.total_cuda_refs for report in reports),
        "migration_difficulty": difficulty(reports),
        "backend": backend,
        "counts": counts(reports),
        "lines": sum(report.lines for report in reports),
    }
