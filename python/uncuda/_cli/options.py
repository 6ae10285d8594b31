"""The options that choose and set up a back end, shared by several commands."""

from __future__ import annotations

import argparse

from uncuda._tables.backends import BACKEND_CHOICES
from uncuda._tables.gpus import PROFILES


def add_backend_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend",
        choices=BACKEND_CHOICES,
        type=str.lower,
        help="what cuda is to mean (default: UNCUDA_BACKEND, or auto)",
    )


def add_virtual_gpu_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("virtual GPU (each of these implies --backend sim)")
    group.add_argument("--gpus", metavar="N", help="how many (default: 1)")
    group.add_argument("--gpu", metavar="NAME", help=f"the card: {', '.join(PROFILES)}")
    group.add_argument(
        "--gpu-memory", metavar="SIZE", help="such as 24GiB (default: the card's, or the host's)"
    )


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive whole number, not {text!r}")
    return int(text)
