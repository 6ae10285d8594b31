"""Explain an Ascend, CUDA, HIP or cuBLAS error code, or those in a log on stdin."""

from __future__ import annotations

import argparse
import codecs
import io
import itertools
import os
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

from uncuda.exceptions import ValidationError

_PIECE_SIZE = 1 << 20
_COMPRESSED = {b"\x1f\x8b\x08": "zcat", b"\xfd7zXZ": "xzcat", b"\x28\xb5\x2f\xfd": "zstdcat"}
# As in a log that was copied from a web page.
_NO_BREAK_SPACE = b"\xc2\xa0"
_POINTERS = (
    "uncuda knows the codes of CUDA's runtime and driver, HIP, cuBLAS, Ascend's runtime "
    "and torch_npu (ERRnnnnn).",
    "Look for the first error in the whole log: uncuda error < LOG",
    "A newer code is in your toolkit's driver_types.h, cuda.h, cublas_api.h, hip_runtime_api.h "
    "or rt_error_codes.h.",
    "To check the installation: uncuda doctor --full",
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "code",
        nargs="*",
        metavar="CODE",
        help="a number, a name or a message; without one, or with -, a log is read from stdin",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def _pieces(log: BinaryIO) -> Iterator[bytes]:
    """The log in an encoding that extends ASCII."""
    from charset_normalizer.utils import identify_sig_or_bom

    first = log.read(_PIECE_SIZE)
    for magic, program in _COMPRESSED.items():
        if first.startswith(magic):
            raise ValidationError(f"the log is compressed; use `{program} LOG | uncuda error`")
    pieces = itertools.chain([first], iter(lambda: log.read(_PIECE_SIZE), b""))
    # A log is streamed and may hold any junk, so only its mark is trusted.
    encoding, _ = identify_sig_or_bom(first)
    if encoding in ("utf_16", "utf_32"):
        return (text.encode() for text in codecs.iterdecode(pieces, encoding, "replace"))
    # This also reads UTF-16 without a mark, and UTF-16 that was appended to UTF-8.
    return (piece.replace(b"\0", b"").removeprefix(codecs.BOM_UTF8) for piece in pieces)


def _scan_stdin() -> list[dict[str, Any]]:
    from uncuda import _probe

    if sys.stdin is None or sys.stdin.isatty():
        raise ValidationError("give a CODE, or a log on stdin: uncuda error < LOG")
    try:
        pieces = _pieces(sys.stdin.buffer)
        return _probe.scan_log(piece.replace(_NO_BREAK_SPACE, b" ") for piece in pieces)
    except OSError as error:
        raise ValidationError(f"stdin cannot be read: {error.strerror}") from None


def _print(match: dict[str, Any]) -> None:
    from uncuda._activation.explain import title_of

    print(title_of(match))
    if "excerpt" in match:
        more = match["line_count"] - 1
        others = f" (and {more} more)" if more else ""
        print(f"  {'line':<9}{match['first_line']}{others}: {match['excerpt'].strip()}")
    for field in ("meaning", "cause", "fix", "source"):
        print(f"  {field:<9}{match[field]}")


def execute(arguments: argparse.Namespace) -> int:
    import json

    from uncuda import _probe

    query = None if arguments.code in ([], ["-"]) else " ".join(arguments.code).replace("\xa0", " ")
    matches = _scan_stdin() if query is None else _probe.look_up_error(os.fsencode(query))
    if query and not matches and os.path.isfile(query):
        raise ValidationError(f"{query} is a file; give a log on stdin: uncuda error < {query}")
    # Tables that share a number often share its meaning too.
    ambiguous = (
        query is not None
        and len({match["number"] for match in matches}) == 1
        and len({match["meaning"] for match in matches}) > 1
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    if arguments.json:
        report = {"query": query, "ambiguous": ambiguous, "matches": matches}
        print(json.dumps({**report, "pointers": () if matches else _POINTERS}, indent=2))
    elif not matches:
        print("The log has no known error code." if query is None else f"Unknown code: {query!r}.")
        print(*_POINTERS, sep="\n")
    else:
        if ambiguous:
            print(f"{query} is ambiguous: its meaning depends on which library returned it.\n")
        for position, match in enumerate(matches):
            if position:
                print()
            _print(match)
    return 0 if matches else 1
