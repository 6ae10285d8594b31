"""The doctor's result, for people."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from uncuda._base import marks

Json = dict[str, Any]


def plain(value: Any) -> str:
    """Libraries and other people's cards must not reach the terminal's controls."""
    text = "-" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", text)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def table(rows: Iterable[Sequence[Any]]) -> list[str]:
    cells = [list(map(plain, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _joined(*parts: Any) -> str:
    return ", ".join(str(part) for part in parts if part)


def _device(device: Json) -> Sequence[str]:
    def shown(key: str, form: str) -> str:
        return "" if device.get(key) is None else form.format(device[key])

    halves = device.get("half_instructions")
    details = _joined(
        shown("total_mb", "{} MB"),
        shown("free_mb", "{} MB free"),
        shown("compute_capability", "capability {}"),
        shown("driver_version", "driver {}"),
        device.get("pci_address"),
        halves is not None and f"half precision: {' '.join(halves) or 'no instructions'}",
    )
    return marks.BY_LEVEL["ok" if device["usable"] else "warning"], device["name"], details


def _library(name: str, library: Json, verbose: bool) -> Sequence[str]:
    keys = ("version_text", "runtime_version_text", "driver_version_text", "driver_version")
    version = next((library[key] for key in keys if library.get(key)), None)
    state = "usable" if library.get("usable") else _joined("not usable", library.get("error"))
    details = _joined(version, state, verbose and library.get("library_path"))
    return marks.BY_LEVEL["ok" if library.get("usable") else "skipped"], name, details


def _libraries(fingerprint: Json, verbose: bool) -> Iterator[str]:
    libraries = {
        name: result
        for name, result in fingerprint["probes"].items()
        if "found" in result and not name.startswith(("sysfs", "cpu", "cublas", "mpi"))
    }
    libraries.update(cublas=fingerprint["cublas"], cublaslt=fingerprint["cublaslt"])
    rows = [_library(name, it, verbose) for name, it in libraries.items() if it.get("found")]
    absent = [name for name, library in libraries.items() if not library.get("found")]
    mpi = fingerprint["mpi"]
    if mpi and mpi["found"]:
        aware = [f"{api}: {it['answer']}" for api, it in mpi["awareness"].items()]
        name = f"{mpi['display_name']} {mpi['version']}"
        rows.append((marks.OK, "mpi", _joined(name, *aware, verbose and mpi["library_path"])))
        if verbose:
            rows += [("", "", f"{api}: {it['evidence']}") for api, it in mpi["awareness"].items()]
    elif mpi:
        absent.append("mpi")
    yield from table([*rows, (marks.SKIPPED, "not found", _joined(*absent))] if absent else rows)
    for name in absent if verbose else ():
        attempts = libraries.get(name, {}).get("attempts") or ()
        yield plain(
            f"       {name}: tried {_joined(*(it['path'] for it in attempts)) or 'nothing'}"
        )


def risk_line(risk: Json) -> str:
    available = "" if risk["available_mb"] is None else f" of {risk['available_mb']}"
    return f"{risk['risk_level']}: {risk['required_mb']}{available} MB. {risk['reason']}"


def _memory_probe(probe: Json, is_lower_bound: bool) -> Iterator[str]:
    if probe["available"]:
        yield (
            f"  allocated {probe['allocated_mb']} of {probe['attempted_mb']} MB; "
            f"{probe['safe_allocatable_mb']} MB is safe"
            + (", and more may be: raise --probe-max-mb" if is_lower_bound else "")
        )
    yield from (plain(f"  {text}") for text in (probe["error"], *probe["notes"]) if text)


def _compute_check(name: str, check: Json) -> Sequence[str]:
    status = {True: "ok", False: "error", None: "skipped"}[check["passed"]]
    return (
        marks.BY_LEVEL[status],
        name,
        check["error"] or f"largest error {check['max_abs_error']:.3g}",
    )


def findings(listed: Iterable[Json]) -> Iterator[str]:
    for finding in listed:
        yield plain(f"  {marks.BY_LEVEL[finding['level']]} {finding['message']}")
        if finding["fix"]:
            yield plain(f"       Fix: {finding['fix']}")


def render(result: Json, verbose: bool) -> str:
    fingerprint, runtime, torch = result["fingerprint"], result["runtime"], result["torch"]
    torch_text = f"torch {torch['version']}" if torch["available"] else "no torch"
    sections: dict[str, Iterable[str]] = {
        "System": [
            plain(f"  {runtime['platform']}, Python {runtime['python_version']}, {torch_text}")
        ],
        "Devices": table(map(_device, fingerprint["devices"])),
        "Libraries": _libraries(fingerprint, verbose),
    }
    if installation := result["installation"]:
        rows = [
            (marks.BY_LEVEL[it["status"]], it["topic"], it["detail"])
            for it in installation["checks"]
        ]
        sections["Installation"] = table(rows)
    if checks := result["compute_check"]:
        sections["Compute check"] = table(map(_compute_check, checks, checks.values()))
    if probe := result["probe"]:
        sections["Memory probe"] = _memory_probe(
            probe, result["memory"].get("probe_is_lower_bound")
        )
    if risk := result["risk_estimate"]:
        sections["Risk of running out of memory"] = [f"  {risk_line(risk)}"]
    sections["Findings"] = list(findings(result["findings"])) or [f"  {marks.OK} none"]
    return "\n".join(line for title, lines in sections.items() for line in (title, *lines))
