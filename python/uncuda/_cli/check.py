"""Find a project's uses of CUDA, and say what each will do here, without running it."""

from __future__ import annotations

import argparse
import os
import sys

from uncuda._base.platform import system

from .options import add_backend_option


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files, notebooks or folders")
    add_backend_option(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--format", choices=("text", "json", "sarif"), help="default: text")
    output.add_argument(
        "--json", dest="format", action="store_const", const="json", help="as --format json"
    )
    parser.add_argument(
        "--strict",
        action="store_true",
        help="exit 1 if something will not run, or a file could not be checked",
    )


def _print_json(document: object) -> None:
    """Piece by piece, since the pieces of a long report take many times its size."""
    import json

    json.dump(document, sys.stdout, indent=2)
    print()


def execute(arguments: argparse.Namespace) -> int:
    from uncuda._backends import guess
    from uncuda._source.check import project, report, sarif, text

    record = guess.choose(arguments.backend)
    backend, paths = record.backend.value, system.expand_wildcards(arguments.paths)
    reports = project.check(paths, record)
    if arguments.format == "sarif":
        _print_json(sarif.document(reports))
    elif arguments.format != "json":
        encoding = sys.stdout.encoding or "utf-8"
        print(text.render(reports, backend).encode(encoding, "backslashreplace").decode(encoding))
    elif len(paths) == 1 and not os.path.isdir(paths[0]):
        _print_json(reports[0].to_dict())
    else:
        files = [each.to_dict() for each in reports]
        _print_json({**report.totals(reports, backend), "files": files})
    fails = report.counts(reports)[report.UNSUPPORTED] or any(each.problems for each in reports)
    return 1 if arguments.strict and fails else 0
