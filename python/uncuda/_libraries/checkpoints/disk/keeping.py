"""Which files stay as they are, and where a write goes that must not reach its path.

A checkpoint that the run did not create is kept. The program's version of it is a shadow, which
its own reads find. A new file that is withheld is a link into the scratch folder, so that any
library can list, rename and read it until the run ends.
"""

from __future__ import annotations

import functools
import os
import shutil
from typing import Any

from uncuda._base import log, settings
from uncuda._base.notes import note
from uncuda._build import cache

from . import kinds, scratch, view

_NOTICES = {
    "write": "{} is not written, since a run without computing saves no checkpoint",
    "delete": "{} is not deleted or moved, since a run without computing keeps every checkpoint",
    "upload": "nothing is sent to {}, since a run without computing uploads nothing",
}
#: The actions that stderr has been told of.
told: set[str] = set()


def tell(action: str, path: str) -> None:
    note("withheld", path=path, action=action)
    if action not in told:
        told.add(action)
        log.say(_NOTICES[action].format(path) + " (said only for the first)")


@functools.cache
def _our_cache() -> str:
    return str(cache.folder())


def is_exempt(path: str) -> bool:
    ours = (scratch.folder, os.environ.get(settings.REPORT_FOLDER), _our_cache())
    return (
        any(folder and path.startswith(folder + os.sep) for folder in ours)
        or kinds.is_in_compile_cache(path)
        or path.startswith(("/proc/", "/sys/"))
        or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path))
    )


def is_binary(content: bytes) -> bool:
    text = content.decode(errors="replace")
    # A character may have been cut at either end.
    return "\0" in text or "\x7f" in text or "\ufffd" in text[3:-1]


def _is_weights(path: str) -> bool:
    if kinds.is_weights(path):
        return True
    if kinds.is_plain(path) or kinds.is_data(path) or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return is_binary(file.read(4096))
    except OSError:
        return False


def _has_weights(folder: str, depth: int) -> bool:
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return False
    return any(
        depth and _has_weights(entry.path, depth - 1)
        if entry.is_dir()
        else kinds.is_weights(entry.path) and not scratch.is_made(entry.path)
        for entry in entries
    )


def is_kept(path: str) -> bool:
    """Whether it is, or holds, part of a checkpoint that the run did not create."""
    if not os.path.lexists(path) or is_exempt(path) or scratch.is_made(path):
        return False
    if os.path.isdir(path):
        if os.path.islink(path):
            return _has_weights(path, 1)
        files = (os.path.join(own, name) for own, _, names in os.walk(path) for name in names)
        return any(_is_weights(file) and not scratch.is_made(file) for file in files)
    folder, name = os.path.split(path)
    is_beside = kinds.is_numbered_checkpoint(folder) or kinds.may_describe_weights(path)
    return _is_weights(path) or (
        is_beside and _has_weights(folder, depth=1 if kinds.POINTERS.match(name) else 0)
    )


def record_if_new(path: str) -> None:
    if not (os.path.lexists(path) or is_exempt(path) or scratch.is_made(path)):
        scratch.record(scratch.MADE, path)


def new_shadow(path: str) -> str:
    shadow = scratch.shadow(path)
    os.makedirs(os.path.dirname(shadow), exist_ok=True)
    if os.path.islink(shadow):
        os.unlink(shadow)
    view.show(path)
    return shadow


def withhold(file: Any) -> str:
    """The path to write instead, for content that is made up."""
    with scratch.unwatched():
        path = view.real(file)
        if is_exempt(path) or os.path.isdir(path):
            return path
        if os.path.lexists(path) and not scratch.is_made(path):
            instead = new_shadow(path)
        else:
            record_if_new(path)
            if os.path.lexists(path):
                os.unlink(path)
            instead = scratch.new_file(os.path.basename(path))
            os.symlink(instead, path)
        scratch.record(scratch.WITHHELD, path)
        if not kinds.is_temporary(path):
            tell("write", path)
        return instead


def destination(file: Any) -> Any:
    """The path to write, for content that is sound. It is `file` unless that is kept."""
    with scratch.unwatched():
        path = view.real(file)
        if os.path.isfile(path) and (is_kept(path) or view.is_changed(path)):
            return withhold(path)
        record_if_new(path)
        return file


def move_into(source: str, instead: str) -> None:
    if os.path.lexists(instead):
        os.unlink(instead)
    if os.path.islink(source):
        target = os.path.realpath(source)
        os.symlink(target, instead)
        os.unlink(source)
    else:
        shutil.move(source, instead)


def is_withheld(file: Any) -> bool:
    with scratch.unwatched():
        return scratch.holds(view.real(view.current(file)))
