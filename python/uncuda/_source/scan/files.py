"""The files under some paths."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence

from uncuda.exceptions import ValidationError

from . import gitignore
from .code import Unreadable
from .kinds import is_python

_SKIPPED = {".git", ".hg", ".svn", "__pycache__", ".ipynb_checkpoints", "node_modules"}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def _is_skipped(folder: str) -> bool:
    return os.path.basename(folder) in _SKIPPED or any(
        os.path.exists(os.path.join(folder, mark)) for mark in _ENVIRONMENT_MARKS
    )


def _under(
    top: str, wanted: Callable[[str], bool], problems: dict[str, Unreadable]
) -> Iterator[tuple[bool, str, str]]:
    """For each file: whether it is a link, its real path, and its path from `top`."""
    pending = [(top, os.path.realpath(top), gitignore.rules_above(os.path.realpath(top)))]
    while pending:
        shown, folder, rules = pending.pop()
        rules = rules + gitignore.rules_in(folder)
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            problems[shown] = Unreadable(error.strerror or str(error))
            continue
        for entry in entries:
            path = entry.name if shown == "." else os.path.join(shown, entry.name)
            is_folder = entry.is_dir(follow_symlinks=False)
            if gitignore.is_ignored(rules, entry.path, is_folder):
                continue
            if is_folder:
                if not _is_skipped(entry.path):
                    pending.append((path, entry.path, rules))
            elif entry.is_symlink() and os.path.isdir(entry.path):
                # Like git, the scan does not follow a link to a folder.
                target = os.path.join(os.path.realpath(entry.path), "")
                if os.path.join(folder, "").startswith(target):
                    problems[path] = Unreadable("a symbolic link loop")
            elif wanted(path):
                is_link = entry.is_symlink()
                yield is_link, os.path.realpath(entry.path) if is_link else entry.path, path


def find(
    paths: Sequence[str], wanted: Callable[[str], bool] = is_python
) -> tuple[list[str], dict[str, Unreadable]]:
    """Each file once, and the folders that could not be read. A named file is always taken.

    Raises ValidationError for a path that does not exist.
    """
    files: dict[str, str] = {}
    problems: dict[str, Unreadable] = {}
    for path in paths:
        if not os.path.lexists(path):
            raise ValidationError(f"no such file or folder: {path!r}")
        if os.path.isdir(path):
            for _, real, file in sorted(_under(path, wanted, problems)):
                files.setdefault(real, file)
        else:
            files.setdefault(os.path.realpath(path), path)
    return sorted(files.values()), problems
