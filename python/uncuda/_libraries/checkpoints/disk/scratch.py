"""The folder that takes what is withheld. All processes of a run share it. Needs no torch.

It is laid out so that whoever outlives the program can clear up from it alone.
"""

from __future__ import annotations

import atexit
import contextlib
import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from uncuda._base import settings
from uncuda._base.journal import Journal

from . import kinds

_VARIABLE = "_UNCUDA_SCRATCH"
_IN_REPORT_FOLDER = "withheld"
#: The paths that the run created, and those to which a write was withheld.
MADE, WITHHELD = "made", "withheld"

folder = ""


class _Thread(threading.local):
    is_unwatched = False


thread = _Thread()


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """This thread's calls reach the disk as they are."""
    before, thread.is_unwatched = thread.is_unwatched, True
    try:
        yield
    finally:
        thread.is_unwatched = before


def holds(path: str) -> bool:
    return path.startswith(folder + os.sep)


def _key(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:32]


def record(ledger: str, path: str) -> None:
    with contextlib.suppress(FileExistsError, FileNotFoundError):
        os.symlink(path, os.path.join(folder, ledger, _key(path)))


def lineage(path: str) -> Iterator[str]:
    """The path, and the folders above it."""
    while (parent := os.path.dirname(path)) != path:
        yield path
        path = parent


def is_made(path: str) -> bool:
    return any(os.path.lexists(os.path.join(folder, MADE, _key(own))) for own in lineage(path))


def shadow(path: str) -> str:
    """Where the program's version of a kept file is, if it has one."""
    return os.path.join(folder, "shadows", _key(path), os.path.basename(path))


def has_shadows() -> bool:
    return os.access(os.path.join(folder, "shadows"), os.F_OK)


def new_file(name: str) -> str:
    """A path in a folder of its own."""
    with unwatched():
        return os.path.join(tempfile.mkdtemp(dir=folder), name)


def _read(root: str, ledger: str) -> set[str]:
    return {os.readlink(entry) for entry in os.scandir(os.path.join(root, ledger))}


def _with_contents(paths: set[str]) -> set[str]:
    found = set(paths)
    for path in paths:
        if not os.path.islink(path):
            for parent, folders, files in os.walk(path):
                found.update(os.path.join(parent, name) for name in folders + files)
    return found


def _remove_made_up(root: str) -> None:
    """The links to what was withheld, and the rest of the checkpoints that they are part of."""
    made = _with_contents(_read(root, MADE))
    own_links = {path for path in made if os.path.islink(path)}
    links = {path for path in own_links if os.readlink(path).startswith(root + os.sep)}
    followed = {path for path in own_links if os.path.exists(path)}
    touched = {os.path.dirname(path) for path in links | _read(root, WITHHELD)}
    above = {os.path.dirname(path) for path in touched}
    numbered = {own for path in touched for own in lineage(path) if own in made or own == path}
    numbered = set(filter(kinds.is_numbered_checkpoint, numbered))

    def is_part(path: str) -> bool:
        parent, name = os.path.split(path)
        return bool(
            (parent in touched and kinds.PARTS.match(name.lower()))
            or (parent in above and kinds.POINTERS.match(name))
            or (parent in numbered or (path in numbered and path in made))
        )

    def remove(path: str) -> None:
        with contextlib.suppress(OSError):
            (os.rmdir if os.path.isdir(path) and not os.path.islink(path) else os.unlink)(path)

    emptied = {own for path in touched for own in lineage(path)}
    # A folder comes after what it holds, and goes only if that has left it empty.
    for path in sorted(made, reverse=True):
        if path in links or is_part(path) or (path in emptied and path not in own_links):
            remove(path)
    # The program's own links to those, which may have been all that kept a folder.
    for path in followed:
        if not os.path.exists(path):
            remove(path)
    for path in sorted(made & emptied - own_links, reverse=True):
        remove(path)


def clear_up(root: str) -> None:
    with unwatched(), contextlib.suppress(FileNotFoundError):
        _remove_made_up(root)
        shutil.rmtree(root, ignore_errors=True)


def _in(report_folder: str | Path) -> str:
    return os.path.join(os.path.realpath(report_folder), _IN_REPORT_FOLDER)


def clear_up_after(report_folder: Path) -> None:
    """For the program's parent, however the program ended."""
    clear_up(_in(report_folder))


def begin(journal: Journal) -> None:
    global folder
    if report_folder := os.environ.get(settings.REPORT_FOLDER):
        folder = _in(report_folder)
    elif os.path.isdir(os.environ.get(_VARIABLE, "")):
        folder = os.environ[_VARIABLE]
    else:
        own = folder = os.path.realpath(tempfile.mkdtemp(prefix="uncuda-withheld-"))
        owner = os.getpid()

        def end() -> None:
            if os.getpid() == owner:
                clear_up(own)

        atexit.register(end)
        journal.on_undo(atexit.unregister, end)
        journal.on_undo(end)
        journal.set_variable(_VARIABLE, folder)
    for ledger in (MADE, WITHHELD):
        os.makedirs(os.path.join(folder, ledger), exist_ok=True)
