"""The options that choose and set up a back end, shared by several commands."""

from __future__ import annotations

import argparse

from .._backends.records import BACKEND_CHOICES


def add_backend_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend",
        choices=BACKEND_CHOICES,
        type=str.lower,
        help="what cuda is to mean (default: UNCUDA_BACKEND, or auto)",
    )


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive whole number, not {text!r}")
    return int(text)
