"""`doctor --cluster`: one report for all ranks of an MPI job."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import platform
import sys
from collections.abc import Iterator
from typing import Any

from uncuda import _probe
from uncuda._backends import installed

# Other ranks start later, and may use up several probes' time limits in turn.
_TIME_LIMITS_TO_WAIT = 6


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """MPI's transports print their warnings on stdout."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _named(ranks: list[int]) -> str:
    """As in "ranks 0-3, 8"."""
    spans = []
    for _, run in itertools.groupby(enumerate(ranks), lambda pair: pair[1] - pair[0]):
        first, *rest = (rank for _, rank in run)
        spans.append(f"{first}-{rest[-1]}" if rest else str(first))
    return f"rank{'s' * (len(ranks) > 1)} {', '.join(spans)}"


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)


def _lines(cluster: dict[str, Any]) -> Iterator[str]:
    hosts: dict[str, list[int]] = {}
    for rank, each in enumerate(cluster["ranks"]):
        hosts.setdefault(each["host"], []).append(rank)
    yield "Hosts"
    for host, ranks in hosts.items():
        yield f"  {host}: {_named(ranks)}"

    fingerprint = cluster["ranks"][0]["fingerprint"]
    yield "\nRank 0"
    for device in fingerprint.get("devices", ()):
        memory = f", {device['total_mb']} MiB" if device.get("total_mb") else ""
        yield f"  {device['name'] or device['vendor']}{memory}"
    if (mpi := fingerprint.get("mpi")) and mpi["found"]:
        yield f"  {mpi['display_name']} {mpi['version']}"

    if cluster["differences"]:
        yield "\nDifferences"
    elif len(cluster["ranks"]) > 1:
        yield f"\nAll {len(cluster['ranks'])} ranks agree."
    else:
        yield "\nThere is one rank. To compare several: mpirun -n N uncuda doctor --cluster"
    for difference in cluster["differences"]:
        yield f"  {difference['field']}"
        for group in difference["groups"]:
            yield f"    {_named(group['ranks'])}: {_shown(group['value'])}"

    if cluster["findings"]:
        yield "\nFindings"
    for finding in cluster["findings"]:
        yield f"  {finding['level']} on {_named(finding['ranks'])}: {finding['message']}"
        if finding.get("fix"):
            yield f"    Fix: {finding['fix']}"


def report(result: dict[str, Any], as_json: bool) -> int:
    """Call on every rank, with the result of `run_doctor`. Returns this rank's exit status.

    Only rank 0 prints or fails: a launcher kills the job at the first failure, report and all.
    """
    own = {"host": platform.node(), **result}
    with _stdout_to_stderr():
        try:
            cluster = _probe.compare_ranks(own, _TIME_LIMITS_TO_WAIT * installed.time_limit())
        except RuntimeError as error:
            print(f"uncuda: on {own['host']}, {error}", file=sys.stderr, flush=True)
            # A thread may still be inside MPI, whose exit handlers would wait for it.
            os._exit(1)
    if cluster is None:
        return 0
    print(json.dumps(cluster, indent=2) if as_json else "\n".join(_lines(cluster)), flush=True)
    return int(any(finding["level"] == "error" for finding in cluster["findings"]))
