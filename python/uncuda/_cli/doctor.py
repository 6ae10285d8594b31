"""Say what this machine has, whether its parts fit together, and how to fix what does not."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from uncuda._base import files, log
from uncuda.exceptions import ValidationError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print JSON alone")
    add("-v", "--verbose", action="store_true", help="add paths, evidence and what was tried")
    add("--full", action="store_true", help="also check CANN, torch, compilers and disk space")
    add("--compute-check", action="store_true", help="multiply with cuBLAS, against the CPU")
    add("--no-mpi", dest="mpi", action="store_false", help="skip MPI, which is slow to start")
    add("--cluster", action="store_true", help="under mpirun, show where the ranks differ")
    add("--estimate-mb", type=int, metavar="N", help="rate the risk that N MB does not fit")
    add("--write-card", action=argparse.BooleanOptionalAction, help="save the machine's card")
    add("-o", "--output", metavar="FILE", help="save it here (default: system.vramcard.json)")
    add = parser.add_argument_group("memory probe").add_argument
    add("--probe", action="store_true", help="allocate device memory, to see how much can be had")
    for name, default, text in (
        ("max-mb", 1024, "the most to try"),
        ("step-mb", 128, "the size of each allocation, 64 to 1024"),
        ("free-floor-mb", 2048, "what to leave free"),
        ("max-free-ratio", 0.9, "the largest share of free memory to take"),
    ):
        text += f" (default: {default})"
        add(f"--probe-{name}", type=type(default), default=default, metavar="N", help=text)


def execute(arguments: argparse.Namespace) -> int:
    from uncuda import _probe
    from uncuda._doctor import api, printing

    if arguments.cluster and (reason := _probe.why_mpi_is_unexamined()):
        raise ValidationError(f"--cluster needs MPI, and {reason}")
    wants_card = arguments.output is not None
    if arguments.write_card is not None:
        wants_card = arguments.write_card
    card = Path(api.DEFAULT_CARD if arguments.output is None else arguments.output)
    if wants_card:
        if arguments.cluster:
            raise ValidationError("a card describes one machine; write it without --cluster")
        files.check_writable(card)
    if arguments.estimate_mb is not None and arguments.estimate_mb <= 0:
        raise ValidationError("--estimate-mb must be above zero")
    result = api.run_doctor(
        arguments.probe,
        arguments.probe_max_mb,
        arguments.probe_step_mb,
        arguments.probe_free_floor_mb,
        arguments.probe_max_free_ratio,
        arguments.estimate_mb,
        arguments.compute_check,
        full=arguments.full,
        with_mpi=arguments.mpi,
    )
    if arguments.cluster:
        from uncuda._doctor import cluster

        return cluster.report(result, arguments.json)
    if wants_card:
        log.say(f"wrote {api.save_vramcard(card, result['vramcard'])}")
    print(
        json.dumps(result, indent=2)
        if arguments.json
        else printing.render(result, arguments.verbose)
    )
    return int(any(finding["level"] == "error" for finding in result["findings"]))
