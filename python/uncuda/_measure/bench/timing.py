"""Times programs in separate processes that take turns, so that drift affects them alike."""

from __future__ import annotations

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from uncuda.exceptions import UncudaError

from .cases import Case

_SAMPLE_SECONDS = 0.02
# A slower call is its own warm-up, and is repeated only until the budget is spent.
_SLOW_SECONDS = 2
_BUDGET_SECONDS = 10
# OpenMP's threads spin for a while after their work, and would slow the next process.
_SETTLE_SECONDS = 0.005


class Variant(NamedTuple):
    device: str
    variables: dict[str, str]


def plain_environment() -> dict[str, str]:
    ours = ("UNCUDA_AUTO", "_UNCUDA_", "ASCEND_COMPAT_")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)}


class Worker(contextlib.AbstractContextManager["Worker"]):
    def __init__(self, variant: Variant) -> None:
        self.peak_bytes = 0
        self._process = subprocess.Popen(
            [sys.executable, str(Path(__file__).with_name("workloads.py")), variant.device],
            env={**plain_environment(), **variant.variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            errors="replace",
        )

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        with contextlib.suppress(OSError):
            self._process.communicate()

    def time(self, case: Case, calls: int) -> float:
        """Return the seconds per call."""
        assert self._process.stdin and self._process.stdout
        time.sleep(_SETTLE_SECONDS)
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps([case.request, calls]), file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            if line.startswith("result "):
                _, seconds, peak = line.split()
                self.peak_bytes = int(peak)
                return float(seconds) / calls
        raise UncudaError(f"the benchmark's process failed while it ran {case.name}")


def take_turns(entrants: Sequence[tuple[Worker, Case]], rounds: int) -> list[list[float]]:
    """Return each entrant's seconds per call, round by round."""
    samples: list[list[float]] = []
    calls = []
    for worker, case in entrants:
        first = worker.time(case, 1)
        samples.append([first] if first > _SLOW_SECONDS else [])
        warm = first if first > _SLOW_SECONDS else worker.time(case, 1)
        if warm < _SAMPLE_SECONDS / 100:
            warm = worker.time(case, 100)
        calls.append(max(1, int(_SAMPLE_SECONDS / warm)))
    order = list(range(len(entrants)))
    for _ in range(rounds):
        order.append(order.pop(0))
        for at in order:
            if len(samples[at]) < rounds and sum(samples[at]) < _BUDGET_SECONDS:
                samples[at].append(entrants[at][0].time(entrants[at][1], calls[at]))
    return samples


def spread(values: Sequence[float]) -> dict[str, float]:
    ordered = sorted(values)
    low, high = ordered[len(ordered) // 4], ordered[-1 - len(ordered) // 4]
    return {"median": statistics.median(ordered), "lower_quartile": low, "upper_quartile": high}


def ratio(ours: Sequence[float], baseline: Sequence[float]) -> dict[str, float]:
    """Round against round. A slow entrant that has run fewer rounds repeats its own."""
    rounds = max(len(ours), len(baseline))
    return spread([ours[at % len(ours)] / baseline[at % len(baseline)] for at in range(rounds)])
