"""The folder that takes what is withheld. All processes of a run share it. Needs no torch.

It is laid out so that whoever outlives the program can clear up from it alone.
"""

from __future__ import annotations

import atexit
import contextlib
import hashlib
import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from uncuda._base import settings
from uncuda._base.journal import Journal

from . import kinds

_VARIABLE = "_UNCUDA_SCRATCH"
_IN_REPORT_FOLDER = "withheld"
#: Ledgers: each path that the run created, each to which a write was withheld, and the base name
#: of each older file that it really deleted, perhaps after copying it.
MADE, WITHHELD, DELETED = "made", "withheld", "deleted"

folder = ""
#: How the paths begin that are not the user's. Nothing there is kept or cleared up.
left_alone: list[str] = []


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


def is_left_alone(path: str) -> bool:
    return (path + os.sep).startswith(tuple(left_alone))


def _key(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:32]


def record(ledger: str, path: str, is_so: bool = True) -> None:
    entry = os.path.join(folder, ledger, _key(path))
    with contextlib.suppress(FileExistsError, FileNotFoundError):
        os.symlink(path, entry) if is_so else os.unlink(entry)


def has(ledger: str, path: str) -> bool:
    return os.path.lexists(os.path.join(folder, ledger, _key(path)))


def is_made_up(path: str) -> bool:
    return has(WITHHELD, path) and has(MADE, path)


def lineage(path: str) -> Iterator[str]:
    """The path, and the folders above it."""
    while (parent := os.path.dirname(path)) != path:
        yield path
        path = parent


def _is_recent(root: str, path: str) -> bool:
    """An older file keeps its time, whoever has moved it."""
    try:
        return os.lstat(path).st_mtime_ns >= os.stat(os.path.join(root, "start")).st_mtime_ns
    except OSError:
        return False


def is_new(path: str) -> bool:
    """The run made it, or native code seems to have, in a folder that the run made."""
    return has(MADE, path) or (
        _is_recent(folder, path) and any(has(MADE, own) for own in lineage(path))
    )


def shadows_named(name: str) -> str:
    return os.path.join(folder, "shadows", name)


def shadow(path: str) -> str:
    """Where the program's version of a kept file is, if it has one."""
    name = os.path.basename(path)
    return os.path.join(shadows_named(name), _key(path), name)


def new_file(name: str) -> str:
    """A path in a folder of its own."""
    with unwatched():
        return os.path.join(tempfile.mkdtemp(dir=folder), name)


def _read(root: str, ledger: str) -> set[str]:
    return {os.readlink(entry) for entry in os.scandir(os.path.join(root, ledger))}


def _remove_made_up(root: str) -> None:
    """The made-up files, and the rest of their checkpoints, as far as the run itself made them."""
    made = {own for own in _read(root, MADE) if _is_recent(root, own) and not is_left_alone(own)}
    withheld, deleted = _read(root, WITHHELD), _read(root, DELETED)
    followed = {path for path in made if os.path.islink(path) and os.path.exists(path)}
    touched = {os.path.dirname(path) for path in withheld}
    above = {os.path.dirname(path) for path in touched}
    emptied = {own for path in touched for own in lineage(path)} - followed
    numbered = set(filter(kinds.is_numbered_checkpoint, touched | (emptied & made)))

    def is_part(path: str) -> bool:
        parent, name = os.path.split(path)
        return name not in deleted and bool(
            (parent in touched and kinds.PARTS.match(name.lower()))
            or (parent in above and kinds.POINTERS.match(name))
            or (parent in numbered and not kinds.is_log(path))
        )

    def remove(paths: Iterable[str]) -> None:
        # A folder comes after what it holds, and goes only if that has left it empty.
        for path in sorted(paths, reverse=True):
            with contextlib.suppress(OSError):
                (os.rmdir if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)

    remove(path for path in made if path in withheld or path in emptied or is_part(path))
    # The program's own links to those, which may have been all that kept a folder.
    remove({path for path in followed if not os.path.exists(path)} | (made & emptied))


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
    journal.on_undo(left_alone.clear)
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
    for ledger in ("start", MADE, WITHHELD, DELETED):
        os.makedirs(os.path.join(folder, ledger), exist_ok=True)
