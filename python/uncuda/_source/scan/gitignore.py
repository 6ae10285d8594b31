"""The rules of `.gitignore` files, read without git."""

from __future__ import annotations

import contextlib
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
    #: For a path from there. A folder's ends in "/".
    pattern: re.Pattern[str]
    ignores: bool


def rules_in(folder: str, name: str = ".gitignore") -> list[Rule]:
    try:
        text = os.fsdecode(read_bytes(os.path.join(folder, name))).removeprefix("\ufeff")
    except Unreadable:
        return []
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    rules = []
    for line in text.splitlines():
        # Like git, this passes over a line that is no pattern.
        with contextlib.suppress(ValueError, re.error):
            # pathspec takes a folder and its contents together. The walk asks about each in
            # turn, as git does, so `a/**` must not match `a`, nor `a` match `a/b`.
            glob = re.sub(r"/\*\*(/?) *$", r"/**/*\1", line)
            regex, ignores = GitIgnoreSpecPattern.pattern_to_regex(glob)
            if ignores is not None:
                pattern = re.compile(rf"(?:{regex!s})\Z")
                rules.append(Rule(os.path.join(folder, ""), pattern, ignores))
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
    path = path.replace(os.sep, "/") + "/" * is_folder
    matching = (rule for rule in reversed(rules) if rule.pattern.search(path[len(rule.base) :]))
    return next((rule.ignores for rule in matching), False)
