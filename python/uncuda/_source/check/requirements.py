"""CUDA-only requirements, in pip's and conda's lists, pyproject.toml and setup.cfg."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from .verdicts import Use, module_of

_FILE = re.compile(
    r"(.*requirements.*|constraints.*)\.(txt|in)|(environment|conda).*\.ya?ml"
    r"|pyproject\.toml|setup\.cfg"
)
_NAME = re.compile(r"(?:[\w-]+::)?([A-Za-z0-9][\w.-]*)\s*(?:$|[\[<>=!~;@(\\])")
_FROM_GIT = re.compile(r"#egg=([\w.-]+)|git\+\S*/([\w-]+)(?:\.git)?(?:@\S*)?$")
_CUDA_BUILD = re.compile(r"\+cu\d+")
_KEY = re.compile(r"""["']?([\w.-]+)["']?\s*=(?!=)""")
_LISTS = re.compile(r"dependenc|requires?\b")
_OPTIONAL = re.compile(r"optional|extras|group|dev")


def is_list(path: str) -> bool:
    folder, name = os.path.split(path.lower())
    in_folder = os.path.basename(folder) == "requirements" and name.endswith((".txt", ".in"))
    return in_folder or _FILE.fullmatch(name) is not None


def use_in(requirement: str, optional: bool) -> Use | None:
    if match := _FROM_GIT.search(requirement) or _NAME.match(requirement):
        name = match[match.lastindex or 1]
        if module_of(name) is None and (build := _CUDA_BUILD.search(requirement)):
            name += build[0]
        if module_of(name) is not None:
            return Use("requirement", name, optional or ";" in requirement)
    return None


def _candidates(path: str, lines: Sequence[str]) -> Iterator[tuple[int, int, str, bool]]:
    has_sections = path.endswith((".toml", ".cfg"))
    section = key = ""
    for number, whole in enumerate(lines, 1):
        line = re.split(r"(?:^|\s)#", whole, maxsplit=1)[0].rstrip()
        start = len(line) - len(line.lstrip(" \t-" if path.endswith("ml") else " \t"))
        if has_sections:
            if line.startswith("["):
                section, key = line, ""
                continue
            if assigned := _KEY.match(line):
                key, start = assigned[1], len(line) - len(line[assigned.end() :].lstrip())
            if not _LISTS.search(f"{section} {key}"):
                continue
        optional = _OPTIONAL.search(section) is not None
        if not path.endswith(".toml"):
            yield number, start, line[start:], optional
        elif "poetry" in section:
            yield number, 0, key if _KEY.match(line) else "", optional or "optional" in line
        else:
            for quoted in re.finditer(r""""[^"]*"|'[^']*'""", line):
                yield number, quoted.start() + 1, quoted[0][1:-1], optional


def find(path: str, lines: Sequence[str]) -> Iterator[tuple[int, int, Use]]:
    for line, start, text, optional in _candidates(path, lines):
        if use := use_in(text, optional):
            yield line, start + 1, use
