"""Compile the virtual GPU for the installed torch, ahead of its first use."""

from __future__ import annotations

import argparse

from .._backends import loading
from .._backends.records import Backend


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="compile even if it is cached")


def execute(arguments: argparse.Namespace) -> int:
    loading.import_supported_torch(Backend.SIM)
    from .._sim import build

    print(build.library_path(retry=True, rebuild=arguments.force))
    return 0
