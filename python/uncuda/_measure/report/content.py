"""Gathers the processes' records into a report. The format is in docs/virtual-gpu.md."""

from __future__ import annotations

import json
import linecache
import os
from collections import Counter
from pathlib import Path
from typing import Any

from uncuda import _core
from uncuda._base.version import __version__
from uncuda._tables.cuda_names import TABLE, Kind
from uncuda._tables.gpus import PROFILES

FORMAT_VERSION = 1
_LINES_LISTED = 20
_MAX_SOURCE_BYTES = 8 * 2**20
_IGNORED_OUTSIDE_TABLE = (
    "autograd.profiler.emit_nvtx",
    "backends.cuda.preferred_blas_library",
    "backends.cuda.preferred_linalg_library",
    "cuda._sleep",
)


def _read_json(path: Path) -> Any:
    """None if the process was killed before it had written the file."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None


def _source_line(site: bytes, held: int) -> dict[str, Any]:
    file, _, line = os.fsdecode(site).rpartition(":")
    source = ""
    if os.path.isfile(file) and os.path.getsize(file) <= _MAX_SOURCE_BYTES:
        source = linecache.getline(file, int(line)).strip()[:300]
    return {
        "file": file or None,
        "line": int(line) if file else None,
        "source": source,
        "bytes": held,
    }


def _devices_of(record: Path) -> list[dict[str, Any]]:
    ledger = record.with_suffix(".ledger")
    devices = _core.read_ledger(str(ledger)) if ledger.exists() else []
    for device in devices:
        largest = Counter(device.pop("held_at_peak")).most_common(_LINES_LISTED)
        device["lines_at_peak"] = [_source_line(site, held) for site, held in largest]
    return devices + [
        {
            "index": index,
            "peak_allocated_bytes": allocated,
            "peak_reserved_bytes": reserved,
            "out_of_memory_errors": 0,
            "refused_demand_bytes": 0,
            "need": (allocated, reserved),
            "timeline": [],
            "lines_at_peak": [],
        }
        for index, (allocated, reserved) in enumerate(
            _read_json(record.with_suffix(".peaks")) or ()
        )
        if reserved
    ]


def _fits(devices: list[dict[str, Any]], finished: bool) -> list[dict[str, Any]]:
    """Under pressure the allocator gives up its cache, so the need lies between the two peaks.

    `need` has them with what a forked process inherited, and is no part of the report.
    """
    if not devices:
        return []
    least = max(max(d["need"][0], d["refused_demand_bytes"]) for d in devices)
    most = max(device["need"][1] for device in devices)
    saw_it_all = finished and not any(device["out_of_memory_errors"] for device in devices)

    def verdict(memory: int) -> str:
        if least > memory:
            return "no"
        if not saw_it_all:
            return "unknown"
        return "yes" if most <= memory else "tight"

    return [
        {"gpu": p.key, "name": p.name, "memory_bytes": p.memory, "fits": verdict(p.memory)}
        for p in PROFILES.values()
    ]


def _outcome(name: str) -> str:
    member = name.removeprefix("cuda.")
    entry = (TABLE.get(member) or TABLE.get(member.split(".")[0])) if member != name else None
    if name in _IGNORED_OUTSIDE_TABLE or (entry and entry.kind is Kind.NO_OP):
        return "ignored"
    return "refused" if entry and entry.kind is Kind.UNSUPPORTED else "translated"


def collect(folder: Path, program: list[str], status: int, fallbacks: list[str]) -> dict[str, Any]:
    """`status` is negative for a signal."""
    first: dict[str, Any] = {}
    devices = []
    calls: Counter[str] = Counter()
    for record in sorted(folder.glob("*.json"), key=lambda path: path.stat().st_mtime_ns):
        if (process := _read_json(record)) is None:
            continue
        first = first or process
        devices += [{"pid": process["pid"], **device} for device in _devices_of(record)]
        calls += Counter(_core.read_counters_from(str(record.with_suffix(".counters"))))
    profiles = _fits(devices, finished=status == 0)
    for device in devices:
        del device["need"]
    return {
        "format": "uncuda-report",
        "version": FORMAT_VERSION,
        "uncuda": __version__,
        **{name: first.get(name) for name in ("torch", "backend", "hardware")},
        "program": program,
        "exit_status": status,
        "devices": sorted(devices, key=lambda device: device["index"]),
        "profiles": profiles,
        "calls": [
            {"name": name, "count": count, "outcome": _outcome(name)}
            for name, count in calls.most_common()
        ],
        "cpu_fallbacks": fallbacks,
    }
