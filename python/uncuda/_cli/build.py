"""Compile the virtual GPU and the half-precision kernels ahead of their first use."""

from __future__ import annotations

import argparse

from uncuda._backends import loading
from uncuda._tables.backends import Backend


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="compile even if it is cached")


def execute(arguments: argparse.Namespace) -> int:
    loading.import_supported_torch(Backend.SIM)
    from uncuda._build import parts

    for part in parts.PARTS:
        print(parts.library_path(part, retry=True, rebuild=arguments.force))
    return 0
