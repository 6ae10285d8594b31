"""The `devices` of a report, from what one process left behind."""

from __future__ import annotations

import json
import linecache
import os
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from uncuda import _core
from uncuda._core import Role

from .wording import ROLES

_LINES_LISTED = 20
_LIBRARY_LINES_LISTED = 3
_MAX_SOURCE_BYTES = 8 * 2**20


class Device(NamedTuple):
    """`listed` goes into the report, and the rest only into its verdicts."""

    listed: dict[str, Any]
    #: The peaks, with what a forked process inherited.
    allocated: int
    reserved: int
    workspaces: int = 0
    stepped_after_refusals: bool = False

    @property
    def least(self) -> int:
        return int(max(self.allocated, self.listed["refused_demand_bytes"]))


def read_json(path: Path) -> Any:
    """None if the process was killed before it had written the file."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None


def source_line(file: str | None, line: int | None) -> dict[str, Any]:
    source = ""
    if file and line and os.path.isfile(file) and os.path.getsize(file) <= _MAX_SOURCE_BYTES:
        source = linecache.getline(file, line).strip()[:300]
    return {"file": file, "line": line, "source": source}


def _largest(held: Counter[str], count: int) -> list[tuple[str, dict[str, Any]]]:
    rows = []
    for place, size in held.most_common(count):
        file, _, line = place.rpartition(":")
        located = source_line(file, int(line)) if file else source_line(None, None)
        rows.append((place, {**located, "bytes": size}))
    return rows


def _by_role(held: Counter[str]) -> dict[str, int]:
    return {role: held[role] for role in ROLES}


def _shares(held_at_peak: list[tuple[bytes, Role, int]]) -> dict[str, Any]:
    roles: Counter[str] = Counter()
    innermost: Counter[str] = Counter()
    own: Counter[str] = Counter()
    roles_of: defaultdict[str, Counter[str]] = defaultdict(Counter)
    inside: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for site, kind, size in held_at_peak:
        library, _, user = os.fsdecode(site).rpartition("\n")
        role = "other" if kind is Role.WORKSPACE else kind.name.lower()
        roles[role] += size
        innermost[library or user] += size
        own[user or library] += size
        roles_of[user or library][role] += size
        if user and library:
            inside[user][library] += size
    return {
        "lines_at_peak": [row for _, row in _largest(innermost, _LINES_LISTED)],
        "peak_by_role": _by_role(roles),
        "own_lines_at_peak": [
            {
                **row,
                "by_role": _by_role(roles_of[place]),
                "inside": [row for _, row in _largest(inside[place], _LIBRARY_LINES_LISTED)],
            }
            for place, row in _largest(own, _LINES_LISTED)
        ],
    }


def _from_ledger(device: dict[str, Any], process: dict[str, Any]) -> Device:
    held = device.pop("held_at_peak")
    need = device.pop("need")
    workspaces = sum(size for _, role, size in held if role is Role.WORKSPACE)
    stepped = device["steps"] > device.pop("steps_before_last_refusal")
    return Device({**process, **device, **_shares(held)}, need[0], need[1], workspaces, stepped)


def _from_peaks(index: int, allocated: int, reserved: int, process: dict[str, Any]) -> Device:
    listed = {
        **process,
        "index": index,
        "peak_allocated_bytes": allocated,
        "peak_reserved_bytes": reserved,
        **dict.fromkeys(("out_of_memory_errors", "refused_demand_bytes"), 0),
        **dict.fromkeys(("steps", "peak_step", "peak_by_role")),
        **{name: [] for name in ("timeline", "by_step", "lines_at_peak", "own_lines_at_peak")},
    }
    return Device(listed, allocated, reserved)


def of_process(record: Path, process: dict[str, Any]) -> list[Device]:
    """Each begins with the keys of `process`."""
    ledger = record.with_suffix(".ledger")
    followed = _core.read_ledger(str(ledger)) if ledger.exists() else []
    peaks = read_json(record.with_suffix(".peaks")) or ()
    return [_from_ledger(device, process) for device in followed] + [
        _from_peaks(index, allocated, reserved, process)
        for index, (allocated, reserved) in enumerate(peaks)
        if reserved
    ]
