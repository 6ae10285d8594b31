"""A report in a few lines."""

from __future__ import annotations

import signal
from typing import Any

VERDICTS = {
    "no": "does not fit",
    "unknown": "may fit (the run was cut short)",
    "tight": "fits only if the allocator can release its cache",
    "yes": "fits",
}


def in_units(size: float) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"


def ending(report: dict[str, Any]) -> str:
    status = report["exit_status"]
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"failed with exit status {status}" if status else "finished"


def peak_of(device: dict[str, Any]) -> str:
    text = (
        f"peak {in_units(device['peak_allocated_bytes'])} allocated, "
        f"{in_units(device['peak_reserved_bytes'])} reserved"
    )
    if device["out_of_memory_errors"]:
        text += f"; out of memory when it needed {in_units(device['refused_demand_bytes'])}"
    return text


def no_memory_figures(report: dict[str, Any]) -> str:
    if report["backend"] == "cpu":
        return "the cpu back end has no GPU memory to measure; use --backend sim"
    return "no GPU memory was recorded"


def lines(report: dict[str, Any]) -> list[str]:
    said = [f"the program {ending(report)}"] if report["exit_status"] else []
    if report["cpu_fallbacks"]:
        said.append(f"ran on the CPU: {', '.join(report['cpu_fallbacks'])}")
    if not report["devices"]:
        return [*said, no_memory_figures(report)]
    for device in report["devices"]:
        said.append(f"cuda:{device['index']}: {peak_of(device)}")
        for line in device["lines_at_peak"][:1]:
            if line["file"]:
                place = f"{line['file']}:{line['line']}"
                said.append(f"  largest share: {in_units(line['bytes'])}, from {place}")
    for verdict, words in VERDICTS.items():
        if names := [card["gpu"] for card in report["profiles"] if card["fits"] == verdict]:
            said.append(f"{words}: {', '.join(names)}")
    return said
