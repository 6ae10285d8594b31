"""Time CUDA programs under uncuda, side by side with the same programs ported by hand."""

from __future__ import annotations

import argparse
import sys

from uncuda._activation.switch import activate
from uncuda._backends.session import active_target
from uncuda._base import platform, progress
from uncuda._tables.backends import BACKEND_CHOICES
from uncuda.exceptions import ActivationError

from .options import positive_integer

_DEFAULT_ROUNDS = {"overhead": 30, "ops": 9, "bandwidth": 9, "models": 9}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", nargs="?", choices=tuple(_DEFAULT_ROUNDS), default="overhead")
    parser.add_argument(
        "--device",
        choices=BACKEND_CHOICES,
        type=str.lower,
        help="the back end (default: cpu for overhead, otherwise what `run` uses)",
    )
    parser.add_argument(
        "--iterations",
        type=positive_integer,
        metavar="N",
        help="timed samples of each case (default: 30 for overhead, otherwise 9)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--csv", metavar="FILE", help="also write the results as CSV")


def execute(arguments: argparse.Namespace) -> int:
    import contextlib
    import json
    from pathlib import Path

    from uncuda._base.files import check_writable, write_atomically
    from uncuda._measure.bench import output, suites, timing

    platform.require_posix("`uncuda bench`")
    if arguments.csv:
        check_writable(Path(arguments.csv))
    backend = arguments.device or ("cpu" if arguments.suite == "overhead" else None)
    # This also compiles whatever is missing, before anything is timed.
    with contextlib.redirect_stdout(sys.stderr), activate(backend):
        target = active_target()
    if target is None:
        raise ActivationError("UNCUDA_NO_PATCH is set, so there is nothing to measure")

    torch, name = sys.modules["torch"], target.record.backend.value
    options = target.options._replace(backend=target.record.backend, quiet=True)
    port = timing.Variant("cpu" if name == "sim" else target.device_type, {})
    ours = timing.Variant("cuda", options.environment())
    runner = suites.Suites(port, ours, lambda case: progress.say_in_place(f"timing {case}"))
    rows = getattr(runner, arguments.suite)(
        arguments.iterations or _DEFAULT_ROUNDS[arguments.suite]
    )
    progress.erase_line()

    system = {
        "device": name,
        "torch": str(torch.__version__),
        "cpu": platform.system.processor_name(),
    }
    system.update(isa=torch.backends.cpu.get_cpu_capability(), threads=torch.get_num_threads())
    report = {"suite": arguments.suite, "system": system, "results": rows}
    print(json.dumps(report, indent=2) if arguments.json else output.table(report))
    if arguments.csv:
        write_atomically(Path(arguments.csv), output.as_csv(report))
    return 0
