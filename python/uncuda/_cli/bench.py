"""Measure what uncuda costs, side by side with plain torch."""

from __future__ import annotations

import argparse

from .options import positive_integer


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", nargs="?", choices=("overhead",), default="overhead")
    parser.add_argument(
        "--iterations",
        type=positive_integer,
        default=200_000,
        metavar="N",
        help="calls timed per operation and variant (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def execute(arguments: argparse.Namespace) -> int:
    import json

    from .._backends import loading

    loading.import_supported_torch(None)
    from .._bench import overhead

    report = overhead.measure(arguments.iterations)
    print(json.dumps(report, indent=2) if arguments.json else overhead.render(report))
    return 0
