"""Gathers the processes' records into a report. The format is in docs/reference/reports.md."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from uncuda import _core
from uncuda._base import notes
from uncuda._base.settings import Options
from uncuda._base.version import __version__
from uncuda._tables.cuda_names import TABLE, Kind

from . import devices, findings
from .verdicts import Judge

#: Keys may be added within a version, but none is taken away.
FORMAT_VERSION = 1
_IGNORED_OUTSIDE_TABLE = (
    "autograd.profiler.emit_nvtx",
    "backends.cuda.preferred_blas_library",
    "backends.cuda.preferred_linalg_library",
    "cuda._sleep",
)


def _outcome(name: str) -> str:
    member = name.removeprefix("cuda.")
    entry = (TABLE.get(member) or TABLE.get(member.split(".")[0])) if member != name else None
    if name in _IGNORED_OUTSIDE_TABLE or (entry and entry.kind is Kind.NO_OP):
        return "ignored"
    return "refused" if entry and entry.kind is Kind.UNSUPPORTED else "translated"


def _distinct(said: list[dict[str, Any]], kind: str, *keys: str) -> list[dict[str, Any]]:
    """Every rank says the same."""
    rows = (tuple(note.get(key) for key in keys) for note in said if note["kind"] == kind)
    return [dict(zip(keys, row, strict=True)) for row in dict.fromkeys(rows)]


def _assumptions(said: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those on the user's own lines, then those that such a line led to, then the rest."""
    rows = []
    keys = ("file", "line", "caller_file", "caller_line", "assumption")
    for note in _distinct(said, "assumed", *keys):
        inner = devices.source_line(note["file"], note["line"])
        caller = devices.source_line(note["caller_file"], note["caller_line"])
        is_inside = caller["file"] and caller != inner
        row = {**caller, "inside": inner} if is_inside else {**inner, "inside": None}
        rows.append((1 if is_inside else 0 if caller["file"] else 2, row, note["assumption"]))
    rows.sort(key=lambda ranked: ranked[0])
    return [{**row, "assumption": assumption} for _, row, assumption in rows]


def _job(said: list[dict[str, Any]]) -> dict[str, Any] | None:
    jobs = _distinct(said, "rank", "ranks", "stands_in")
    return max(jobs, key=lambda job: job["ranks"], default=None)


def _about_processes(used: list[devices.Device], lacks_job: bool) -> Iterator[str]:
    if lacks_job:
        yield "The program made no process group, so --ranks had no effect on it."
    for index in sorted({device.listed["index"] for device in used}):
        sharers = [d.listed for d in used if (d.listed["index"], d.listed["rank"]) == (index, None)]
        if len(sharers) > 1:
            together = sum(listed["peak_reserved_bytes"] for listed in sharers) / 2**30
            yield (
                f"{len(sharers)} processes used cuda:{index}, and the verdict is for one. On one "
                f"card at the same time they would reserve up to {together:.1f} GiB."
            )


def collect(
    folder: Path,
    program: list[str],
    status: int,
    fallbacks: list[str],
    options: Options,
    wants_job: bool = False,
) -> dict[str, Any]:
    """`status` is negative for a signal. `wants_job` is for `--ranks`."""
    said = list(notes.read(folder))
    ranks = {note["pid"]: note["rank"] for note in said if note["kind"] == "rank"}
    first: dict[str, Any] = {}
    used: list[devices.Device] = []
    calls: Counter[str] = Counter()
    for record in sorted(folder.glob("*.json"), key=lambda path: path.stat().st_mtime_ns):
        if (process := devices.read_json(record)) is None:
            continue
        first, pid = first or process, process["pid"]
        used += devices.of_process(record, {"pid": pid, "rank": ranks.get(pid, process["rank"])})
        calls += Counter(_core.read_counters_from(str(record.with_suffix(".counters"))))
    used.sort(key=lambda device: device.listed["index"])
    judge = Judge(used, said, options, first, status) if used else None
    job = _job(said)
    caveats = [note["text"] for note in _distinct(said, "caveat", "text")]
    if any("largest result" in note.get("assumption", "") for note in said):
        caveats.append("Some shapes were given their upper bound, so the need may be overstated.")
    caveats += _about_processes(used, wants_job and job is None)
    return {
        "format": "uncuda-report",
        "version": FORMAT_VERSION,
        "uncuda": __version__,
        **{name: first.get(name) for name in ("torch", "backend", "hardware")},
        "program": program,
        "exit_status": status,
        "card": judge.asked_card() if judge else None,
        "computed": not options.no_compute,
        "past_oom": options.past_oom,
        "ended": next(iter(_distinct(said, "ended", "reason", "steps", "varies")), None),
        "job": job,
        "caveats": [*caveats, *(judge.caveats() if judge else ())],
        "assumed": _assumptions(said),
        "withheld": _distinct(said, "withheld", "action", "path"),
        "hungriest": used.index(judge.hungriest) if judge else None,
        "devices": [device.listed for device in used],
        "profiles": list(judge.cards()) if judge else [],
        "calls": [
            {"name": name, "count": count, "outcome": _outcome(name)}
            for name, count in calls.most_common()
        ],
        "cpu_fallbacks": fallbacks,
        "findings": findings.read(folder) if options.sanitize else None,
    }
