"""The four suites. Each row compares a CUDA program under uncuda with its port by hand."""

from __future__ import annotations

import contextlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from uncuda.exceptions import UncudaError

from . import cases, timing
from .cases import Case
from .timing import Variant, Worker

Row = dict[str, Any]
# Where a process's memory happens to lie shifts a microsecond's work by a few per cent.
_PROCESSES_PER_VARIANT = 5


def _row(case: Case, baseline: Sequence[float], ours: Sequence[float]) -> Row:
    row = {
        "operation": case.name,
        "baseline_us": statistics.median(baseline) * 1e6,
        "uncuda_us": statistics.median(ours) * 1e6,
        "samples": [len(baseline), len(ours)],
        "ratio": timing.ratio(ours, baseline),
    }
    return {**row, "gb_per_s": case.copied / statistics.median(ours) / 1e9} if case.copied else row


class Suites:
    def __init__(self, port: Variant, ours: Variant, progress: Callable[[str], None]) -> None:
        self._port = port
        self._ours = ours
        self._progress = progress

    def _sample(
        self, listed: list[Case], variants: list[Variant], rounds: int
    ) -> list[list[list[float]]]:
        with contextlib.ExitStack() as stack:
            workers = [stack.enter_context(Worker(variant)) for variant in variants]
            for worker in workers:
                worker.time(listed[0], 1)
            samples = []
            for done, case in enumerate(listed, 1):
                self._progress(f"{done}/{len(listed)} {case.name}")
                samples.append(timing.take_turns([(worker, case) for worker in workers], rounds))
            return samples

    def _compare(self, listed: list[Case], rounds: int) -> list[Row]:
        samples = self._sample(listed, [self._port, self._ours], rounds)
        return [_row(case, *pair) for case, pair in zip(listed, samples, strict=True)]

    def ops(self, rounds: int) -> list[Row]:
        return self._compare(cases.ops(), rounds)

    def bandwidth(self, rounds: int) -> list[Row]:
        return self._compare(cases.bandwidth(), rounds)

    def overhead(self, rounds: int) -> list[Row]:
        listed = cases.overhead()
        mode = Variant("cuda", {**self._ours.variables, "UNCUDA_REDIRECT": "function-mode"})
        repeats = min(rounds, _PROCESSES_PER_VARIANT)
        runs = [
            self._sample(listed, [self._port, self._ours, mode], rounds // repeats)
            for _ in range(repeats)
        ]
        rows = []
        for at, case in enumerate(listed):
            port, ours, in_mode = ([s for run in runs for s in run[at][v]] for v in range(3))
            rows.append(
                {**_row(case, port, ours), "function_mode_ratio": timing.ratio(in_mode, port)}
            )
        return [*rows, self._start(max(1, rounds // 2))]

    def _start(self, rounds: int) -> Row:
        """From the launch until `import torch` has returned."""
        case = Case("start a program", ())
        self._progress(case.name)
        program = ["-c", "import torch, os; os._exit(0)"]
        launcher = [
            "-m",
            "uncuda",
            "run",
            "-q",
            "--backend",
            self._ours.variables["UNCUDA_BACKEND"],
        ]

        def seconds(words: list[str]) -> float:
            began = time.perf_counter()
            if subprocess.run([sys.executable, *words], env=timing.plain_environment()).returncode:
                raise UncudaError("the benchmark's process failed to start")
            return time.perf_counter() - began

        pairs = [(seconds(program), seconds([*launcher, *program])) for _ in range(rounds)]
        added = statistics.median(ours - plain for plain, ours in pairs)
        return {**_row(case, *zip(*pairs, strict=True)), "added_ms": added * 1000}

    def models(self, rounds: int) -> list[Row]:
        """Each program has a process to itself, so that the peak memory is its own."""
        rows = []
        for done, name in enumerate(cases.MODELS, 1):
            self._progress(f"{done}/{len(cases.MODELS)} {cases.MODELS[name]}")
            listed = cases.model(name)
            with contextlib.ExitStack() as stack:
                entrants = [
                    (stack.enter_context(Worker(variant)), case)
                    for case in listed
                    for variant in (self._port, self._ours)
                ]
                for worker, _ in entrants:
                    worker.time(cases.overhead()[0], 1)
                samples = timing.take_turns(entrants, rounds)
            for at, case in enumerate(listed):
                port, ours = entrants[2 * at][0], entrants[2 * at + 1][0]
                row = _row(case, samples[2 * at], samples[2 * at + 1])
                row["float32_ratio"] = timing.ratio(samples[2 * at + 1], samples[1])
                rows.append({**row, "peak_memory_ratio": ours.peak_bytes / port.peak_bytes})
        return rows
