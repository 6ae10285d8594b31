"""The cost of the redirect, against plain torch on "cpu" and against a TorchFunctionMode.

The variants take turns in short rounds. Each ratio is the median of the rounds' own ratios, so
that drift in the machine's speed cancels.
"""

from __future__ import annotations

import contextlib
import os
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator
from typing import Any

import torch

from .. import _activation, _log
from .._journal import Journal
from .._redirect.devices import FUNCTION_MODE
from ..exceptions import ActivationError

_ROUNDS = 100
_STATEMENTS = (
    "torch.empty(4, device=D)",
    "torch.zeros(4, device=D)",
    "torch.tensor([1.0], device=D)",
    "x.to(D)",
    "x.to(device=D)",
    "x + x",
    "x.sum()",
    "x.view(2, 2)",
    "m @ m",
)


@contextlib.contextmanager
def _variant(name: str) -> Iterator[str]:
    """Yield the device string to use."""
    if name == "plain":
        yield "cpu"
        return
    journal = Journal()
    if name == "function_mode":
        journal.set_variable("UNCUDA_REDIRECT", FUNCTION_MODE)
    try:
        with _activation.activate("cpu", quiet=True):
            yield "cuda"
    finally:
        journal.undo()


def _time_calls(iterations: int) -> list[dict[str, Any]]:
    rounds = min(_ROUNDS, iterations)
    calls = iterations // rounds
    scope = {"torch": torch, "x": torch.ones(4), "m": torch.ones(8, 8)}
    timers = {statement: timeit.Timer(statement, globals=scope) for statement in _STATEMENTS}
    variants = ["plain", "uncuda", "function_mode"]
    seconds: dict[tuple[str, str], list[float]] = {(s, v): [] for s in timers for v in variants}
    for _ in range(rounds):
        variants.append(variants.pop(0))
        for variant in variants:
            with _variant(variant) as scope["D"]:
                for statement, timer in timers.items():
                    timer.timeit(calls // 10 + 1)
                    seconds[statement, variant].append(timer.timeit(calls) / calls)

    def ratios(statement: str, variant: str) -> list[float]:
        pairs = zip(seconds[statement, variant], seconds[statement, "plain"], strict=True)
        return sorted(ours / plain for ours, plain in pairs)

    rows = []
    for statement in timers:
        ours = ratios(statement, "uncuda")
        rows.append(
            {
                "operation": statement.replace("D", '"cuda"'),
                "plain_us": statistics.median(seconds[statement, "plain"]) * 1e6,
                "uncuda_ratio": statistics.median(ours),
                "uncuda_quartiles": [ours[len(ours) // 4], ours[len(ours) * 3 // 4]],
                "function_mode_ratio": statistics.median(ratios(statement, "function_mode")),
            }
        )
    return rows


def _time_start(rounds: int) -> dict[str, float]:
    """From the launch until `import torch` has returned. Exit is not part of the start."""
    program = ["-c", "import torch, os; os._exit(0)"]
    commands = ([sys.executable, *program], [sys.executable, "-m", "uncuda", "run", "-q", *program])

    def milliseconds(command: list[str]) -> float:
        began = time.perf_counter()
        if subprocess.run(command, env=os.environ, check=False).returncode != 0:
            raise ActivationError(f"`{' '.join(command)}` failed")
        return (time.perf_counter() - began) * 1000

    pairs = [[milliseconds(command) for command in commands] for _ in range(rounds)]
    return {
        "plain_ms": statistics.median(plain for plain, _ in pairs),
        "added_ms": statistics.median(ours - plain for plain, ours in pairs),
    }


def measure(iterations: int) -> dict[str, Any]:
    if _activation.is_activated():
        raise ActivationError("the baseline needs plain torch, so run this outside `uncuda run`")
    _log.say("timing calls")
    calls = _time_calls(iterations)
    _log.say("timing the start of a program")
    start = _time_start(rounds=max(1, min(15, iterations // 10_000)))
    return {"torch": str(torch.__version__), "calls": calls, "start": start}


def render(report: dict[str, Any]) -> str:
    lines = [
        f'Time against plain torch {report["torch"]} on "cpu" (median, and quartiles)',
        f"{'':<38}{'plain':>9}{'uncuda':>8}{'':<13}{'TorchFunctionMode':>18}",
    ]
    for row in report["calls"]:
        low, high = row["uncuda_quartiles"]
        lines.append(
            f"{row['operation']:<38}{row['plain_us']:>6.2f} us{row['uncuda_ratio']:>7.2f}x"
            f" ({low:.2f}-{high:.2f}) {row['function_mode_ratio']:>17.2f}x"
        )
    start = report["start"]
    lines.append(
        f"\n`uncuda run` adds {start['added_ms']:.0f} ms to a start of {start['plain_ms']:.0f} ms"
    )
    return "\n".join(lines)
