"""Rewrite CUDA code as device-neutral PyTorch, which runs without uncuda."""

from __future__ import annotations

import argparse

from uncuda._base.platform import system


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, notebook or folder")
    parser.add_argument(
        "--mode",
        choices=("neutral", "activate"),
        default="neutral",
        help="neutral: rewrite to plain PyTorch (the default); activate: only insert "
        "uncuda.activate()",
    )
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--write", action="store_true", help="edit in place, keeping backups")
    action.add_argument("--dry-run", action="store_true", help="print a diff (the default)")


def execute(arguments: argparse.Namespace) -> int:
    from uncuda._source.port.project import port_paths

    return port_paths(system.expand_wildcards(arguments.paths), arguments.mode, arguments.write)
