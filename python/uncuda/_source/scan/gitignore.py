"""The rules of `.gitignore` files, read without git."""

from __future__ import annotations

import fnmatch
import itertools
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from .code import Unreadable
from .source import read_bytes


class Rule(NamedTuple):
    #: The absolute folder that it applies under, with a final separator.
    base: str
    #: One for each level of the path; None is `**`.
    parts: tuple[re.Pattern[str] | None, ...]
    negated: bool
    folders_only: bool

    def matches(self, path: str) -> bool:
        if len(self.parts) == 2 and self.parts[0] is None and self.parts[1]:
            return bool(self.parts[1].match(path.rpartition(os.sep)[2]))
        names = path[len(self.base) :].split(os.sep)
        reached = {0}
        for part in self.parts:
            if part is None:
                reached = set(range(min(reached), len(names) + 1))
            else:
                reached = {at + 1 for at in reached if at < len(names) and part.match(names[at])}
            if not reached:
                return False
        return len(names) in reached


def _part(glob: str) -> re.Pattern[str] | None:
    if glob == "**":
        return None
    glob = re.sub(r"\\(.)", lambda m: f"[{m[1]}]" if m[1] in "*?[" else m[1], glob)
    return re.compile(fnmatch.translate(glob.replace("[^", "[!")))


def rules_in(folder: str, name: str = ".gitignore") -> list[Rule]:
    try:
        text = os.fsdecode(read_bytes(os.path.join(folder, name))).removeprefix("\ufeff")
    except Unreadable:
        return []
    rules = []
    for line in text.splitlines():
        glob = line.rstrip(" ")
        glob += " " if glob.endswith("\\") else ""
        if not glob or glob.startswith("#"):
            continue
        glob = glob.removeprefix("!")
        globs = glob.strip("/").split("/")
        if "/" not in glob.rstrip("/"):
            globs.insert(0, "**")
        if globs[-1] == "**":
            globs.append("*")
        parts = tuple(map(_part, globs))
        rules.append(Rule(os.path.join(folder, ""), parts, line[0] == "!", glob.endswith("/")))
    return rules


def rules_above(folder: str) -> list[Rule]:
    """From the enclosing repository. A folder that they ignore was asked for, so gets none."""
    levels = [folder]
    while not os.path.exists(os.path.join(levels[0], ".git")):
        if (parent := os.path.dirname(levels[0])) == levels[0]:
            return []
        levels.insert(0, parent)
    rules = rules_in(levels[0], ".git/info/exclude")
    for parent, child in itertools.pairwise(levels):
        rules += rules_in(parent)
        if is_ignored(rules, child, True):
            return []
    return rules


def is_ignored(rules: Sequence[Rule], path: str, is_folder: bool) -> bool:
    for rule in reversed(rules):
        if (is_folder or not rule.folders_only) and rule.matches(path):
            return not rule.negated
    return False
