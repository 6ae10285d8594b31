"""Which files stay as they are, and where a write goes that must not reach its path.

A checkpoint that the run did not create is kept. The program's version of it is a shadow, which
its own reads find. A new file that is withheld is written at its path, so that any library can use
it, and is removed when the run ends.
"""

from __future__ import annotations

import functools
import os
import shutil
from collections.abc import Callable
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
#: What is withheld beyond this size is not stored.
MOST_STORED = 256 << 20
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


def _has_weights(folder: str, looks_into: Callable[[str], bool] | None = None) -> bool:
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return False
    return any(
        looks_into and looks_into(entry.path) and _has_weights(entry.path)
        if entry.is_dir()
        else kinds.is_weights(entry.path) and not scratch.is_new(entry.path)
        for entry in entries
    )


def is_kept(path: str) -> bool:
    """Whether it is, or holds, part of a checkpoint that the run did not create."""
    if not os.path.lexists(path) or is_exempt(path) or scratch.is_left_alone(path):
        return False
    if os.path.isdir(path) and not os.path.islink(path):
        files = (os.path.join(own, name) for own, _, names in os.walk(path) for name in names)
        return any(not scratch.is_new(file) and _is_weights(file) for file in files)
    if scratch.is_new(path):
        return False
    if os.path.isdir(path):
        return _has_weights(path, os.path.isdir)
    folder, name = os.path.split(path)
    is_beside = kinds.is_numbered_checkpoint(folder) or kinds.may_describe_weights(path)
    looks_into = os.path.isdir if kinds.POINTERS.match(name) else None
    return (
        _is_weights(path)
        or (kinds.is_result(path) and _has_weights(folder, kinds.is_numbered_checkpoint))
        or (is_beside and _has_weights(folder, looks_into))
    )


def record_if_new(path: str) -> None:
    if not (os.path.lexists(path) or is_exempt(path)):
        scratch.record(scratch.MADE, path)


def new_shadow(path: str) -> str:
    shadow = scratch.shadow(path)
    os.makedirs(os.path.dirname(shadow), exist_ok=True)
    if os.path.islink(shadow):
        os.unlink(shadow)
    view.show(path)
    return shadow


def place_for(path: str) -> str:
    """Where to put what must not outlast the run. No link is there."""
    record_if_new(path)
    scratch.record(scratch.WITHHELD, path)
    if os.path.lexists(path) and not scratch.has(scratch.MADE, path):
        return new_shadow(path)
    if os.path.islink(path):
        os.unlink(path)
    return path


def withhold(file: Any) -> str:
    """The path to write instead, for content that is made up."""
    with scratch.unwatched():
        path = view.real(file)
        if is_exempt(path) or os.path.isdir(path):
            return path
        if not kinds.is_temporary(path):
            tell("write", path)
        return place_for(path)


def _content(file: Any) -> str:
    return os.path.realpath(os.fsdecode(view.current(file)))


def withhold_copy(file: Any, most: float = MOST_STORED) -> str:
    """As `withhold`, with what the file holds so far. Of a larger file, only the size is copied."""
    source = _content(file)
    if (instead := withhold(file)) != source:
        size = os.path.getsize(source)
        shutil.copyfile(source if size <= most else os.devnull, instead)
        os.truncate(instead, size)
    return instead


def leads_to_kept(file: Any) -> bool:
    """Whether changing the file in place would change a kept one."""
    path = _content(file)
    return os.path.isfile(path) and is_kept(path)


def _is_earlier_sample(path: str) -> bool:
    """A real run's picture or loss curve, which this one would draw from made-up values."""
    is_free = scratch.is_new(path) or scratch.is_left_alone(path) or is_exempt(path)
    return kinds.is_media(path) and not is_free


def destination(file: Any) -> Any:
    """The path to write, for content that is sound. It is `file` unless that is kept."""
    with scratch.unwatched():
        path = view.real(file)
        if os.path.isfile(path) and (
            is_kept(path)
            or _is_earlier_sample(path)
            or view.is_changed(path)
            or os.path.islink(path)
        ):
            return withhold(path)
        record_if_new(path)
        return file


def is_withheld(file: Any) -> bool:
    with scratch.unwatched():
        path = _content(file)
        return scratch.holds(path) or scratch.is_made_up(path)
