"""Compile the virtual GPU and the half-precision kernels ahead of their first use."""

from __future__ import annotations

import argparse

from uncuda._backends import loading
from uncuda._base.platform import require_posix
from uncuda._tables.backends import Backend


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="compile even if it is cached")


def execute(arguments: argparse.Namespace) -> int:
    require_posix("the virtual GPU, which `uncuda build` compiles,")
    loading.import_supported_torch(Backend.SIM)
    from uncuda._build import parts

    for failure in parts.prepare(list(parts.PARTS), retry=True, rebuild=arguments.force):
        raise failure
    print(*map(parts.library_path, parts.PARTS), sep="\n")
    return 0
