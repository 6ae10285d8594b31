"""Check a device's operators, forward and backward, against the CPU in float64."""

from __future__ import annotations

import argparse
import re
import sys
from typing import Any

from uncuda._activation.switch import activate
from uncuda._backends.session import active_target
from uncuda._base import marks
from uncuda._tables.backends import BACKEND_CHOICES
from uncuda.exceptions import BackendNotFoundError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        metavar="D",
        help="a back end, with an index if need be: npu:1, sim, cpu (default: what `run` uses)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def _parse_device(text: str | None) -> tuple[str | None, int]:
    """As everywhere in uncuda, "cuda" means the device that is present."""
    match = re.fullmatch(r"([a-z]+)(?::([0-9]{1,2}))?", (text or "cuda").lower())
    if match is None or match[1] not in BACKEND_CHOICES:
        raise BackendNotFoundError(
            f"unknown device {text!r}; choose from {', '.join(BACKEND_CHOICES)}"
        )
    return None if match[1] == "cuda" else match[1], int(match[2] or 0)


def _render(report: dict[str, Any]) -> str:
    lines = [
        f"{report['device']} ({report['name']}) against the CPU in float64: relative errors",
        f"     {'operator':<20}{'dtype':<10}{'forward':>9}{'backward':>10}{'tolerance':>11}",
    ]
    for row in report["results"]:
        forward, backward = (
            "-" if row[key] is None else f"{row[key]:.1e}"
            for key in ("forward_error", "backward_error")
        )
        lines.append(
            f"{marks.OK if row['passed'] else marks.ERROR} {row['operator']:<20}{row['dtype']:<10}"
            f"{forward:>9}{backward:>10}{row['tolerance']:>11.0e}  {row['error'] or ''}".rstrip()
        )
    lines += [
        f"{marks.SKIPPED} the device does not support {name}" for name in report["skipped_dtypes"]
    ]
    lines += [
        f"{marks.WARNING} the adapter runs {name} on the CPU" for name in report["cpu_fallbacks"]
    ]
    failed = sum(not row["passed"] for row in report["results"])
    return "\n".join([*lines, f"{len(report['results']) - failed} agree, {failed} do not"])


def execute(arguments: argparse.Namespace) -> int:
    import contextlib
    import json

    backend, index = _parse_device(arguments.device)
    with contextlib.redirect_stdout(sys.stderr), activate(backend):
        from uncuda._measure.verify import verify

        report = verify(active_target(), index)
    print(json.dumps(report, indent=2) if arguments.json else _render(report))
    return 0 if report["passed"] else 1
