"""Rate the risk that the peak in a report of `run --report` overflows a machine's GPU."""

from __future__ import annotations

import argparse
import json
from typing import Any

from uncuda._tables import gpus
from uncuda.exceptions import ValidationError

_MAX_REPORT_MIB = 64


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("report", help="a JSON report")
    machine = parser.add_mutually_exclusive_group()
    machine.add_argument("--card", help="the machine's card (default: this machine)")
    machine.add_argument("--gpu", metavar="NAME", help=f"one of {', '.join(gpus.PROFILES)}")
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def _card(arguments: argparse.Namespace) -> dict[str, Any]:
    from uncuda._doctor import api

    if arguments.gpu is not None:
        gpu = gpus.parse_profile(arguments.gpu)
        return {"gpu": {"name": gpu.name}, "memory": {"driver_free_at_scan_mb": gpu.mebibytes}}
    if arguments.card is not None:
        card = api.load_sound_card(arguments.card)
        for issue in api.validate_vramcard(card)["issues"]:
            if issue["level"] == "error" and issue["field"].startswith("memory."):
                raise ValidationError(f"in {arguments.card}, {issue['field']} {issue['message']}")
        return card
    card = api.create_vramcard(api.collect_fingerprint(with_mpi=False))
    if card["gpu"]["name"] is None:
        raise ValidationError("this machine has no accelerator; name one with --gpu or --card")
    return card


def execute(arguments: argparse.Namespace) -> int:
    from uncuda import _probe
    from uncuda._doctor import api, documents, printing

    report, card = documents.read_json(arguments.report, _MAX_REPORT_MIB), _card(arguments)
    try:
        risk = api.checked(_probe.fit, report, card)
    except ValidationError as error:
        raise ValidationError(f"cannot rate {arguments.report}: {error}") from None
    lines = [printing.plain(f"{risk['gpu'] or 'no accelerator'}: risk {_probe.risk_line(risk)}")]
    used, present = risk["devices_used"], risk["devices_present"]
    if present is not None and used > present:
        lines.append(f"The program used {used} GPU(s), and the machine has {present}.")
    if report.get("ended"):
        lines.append("The run ended after its first steps, and did not see what comes later.")
    print(json.dumps(risk, indent=2) if arguments.json else "\n".join(lines))
    return int(risk["risk_level"] in ("critical", "unknown"))
