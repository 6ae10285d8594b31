"""Compile CUDA C++ for the CPU. It takes nvcc's arguments."""

from __future__ import annotations

import argparse

from uncuda._base.platform import require_posix


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "uncuda nvcc [nvcc's options] FILE ..."
    parser.epilog = "For example: uncuda nvcc -O3 saxpy.cu -o saxpy"


def split(words: list[str]) -> tuple[list[str], list[str]]:
    """Only a plea for help is ours."""
    return (words, []) if words in (["-h"], ["--help"]) else ([], words)


def execute(arguments: argparse.Namespace) -> int:
    require_posix("`uncuda nvcc`")
    from uncuda._cuda_source import driver

    return driver.main(arguments.program)
