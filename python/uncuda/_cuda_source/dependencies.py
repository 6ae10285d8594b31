"""The rules for make that nvcc's -M options ask for."""

from __future__ import annotations

import os
import re

from uncuda._base.paths import INCLUDE


def _escaped(path: str) -> str:
    return re.sub(r"([ #])", r"\\\1", path).replace("$", "$$")


def rule(options: dict[str, str], target: str, files: list[str]) -> str:
    """The source is the first of the files."""
    source, *headers = files
    if options.keys() & {"-MM", "-MMD"}:
        system = "/usr/", f"{os.path.realpath(INCLUDE)}/"
        headers = [path for path in headers if not os.path.realpath(path).startswith(system)]
    # As in nvcc, the colon stands alone, which CMake's FindCUDA counts on.
    text = f"{_escaped(options.get('-MT', target))} : "
    text += " \\\n    ".join(map(_escaped, (source, *headers))) + "\n"
    return text + "".join(f"\n{_escaped(path)}:\n" for path in headers if "-MP" in options)
