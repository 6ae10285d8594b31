"""Say whether vLLM can start on this machine, and what is missing if not."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator

from uncuda._base import marks

from .options import add_backend_option


def configure(parser: argparse.ArgumentParser) -> None:
    add_backend_option(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Adapters print while they load, from Python and from C."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def execute(arguments: argparse.Namespace) -> int:
    import json

    from uncuda._libraries.vllm import readiness

    with _stdout_to_stderr():
        report = readiness.check(arguments.backend)
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        for name, value in report["info"].items():
            shown = ", ".join(value) if isinstance(value, list) else value
            print(f"{name:<17}{shown or 'none'}")
        print()
        for issue in report["issues"]:
            print(f"{marks.ERROR} {issue}")
        print(f"{marks.OK} vLLM is ready" if report["ready"] else "vLLM is not ready")
    return 0 if report["ready"] else 1
