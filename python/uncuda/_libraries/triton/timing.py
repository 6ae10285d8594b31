"""Triton's autotuner and benchmarks, whose times on a CPU say little of a GPU."""

from __future__ import annotations

import functools
import sys
from typing import Any

from uncuda._backends.target import Target
from uncuda._base.journal import Journal


def _time_briefly(journal: Journal) -> None:
    """Skipped kernels take no time, so filling a benchmark's time would take thousands of calls."""
    testing = sys.modules["triton.testing"]
    original = testing.do_bench

    @functools.wraps(original)
    def do_bench(fn: Any, warmup: int = 0, rep: int = 0, *args: Any, **kwargs: Any) -> Any:
        return original(fn, 0, 0, *args, **kwargs)

    journal.set(testing, "do_bench", do_bench)


def _tune_for_free(target: Target, journal: Journal) -> None:
    """Timing would compile each configuration, so the first that suits the kernel is chosen."""
    tuner = sys.modules["triton.runtime.autotuner"].Autotuner
    prune = tuner.prune_configs

    def suits(self: Any, config: Any, kwargs: dict[str, Any]) -> bool:
        arguments = {**self.nargs, **kwargs, **config.all_kwargs()}
        if config.pre_hook:
            config.pre_hook(arguments)
        try:
            self.fn.run(**{**arguments, "warmup": True})
        except sys.modules["triton.compiler.errors"].CompileTimeAssertionFailure:
            return False
        return True

    def first_suitable(self: Any, kwargs: dict[str, Any]) -> list[Any]:
        configs = prune(self, kwargs)
        suitable = (config for config in configs if suits(self, config, kwargs))
        return [next(suitable, configs[0])]

    if not target.options.no_compute:
        journal.set(tuner, "prune_configs", first_suitable)
    journal.set(tuner, "_bench", lambda *args, **kwargs: [0.0, 0.0, 0.0])
    # A GPU must not find those times in Triton's cache.
    journal.set(tuner, "check_disk_cache", lambda self, key, configs, bench: bench())


def install(target: Target, journal: Journal) -> None:
    _tune_for_free(target, journal)
    if target.options.no_compute:
        journal.when_imported("triton.testing", lambda: _time_briefly(journal))
