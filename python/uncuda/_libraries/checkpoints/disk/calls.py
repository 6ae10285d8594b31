"""The standard library's calls that change files."""

from __future__ import annotations

import builtins
import errno
import functools
import glob
import io
import math
import os
import pathlib
import shutil
from collections.abc import Callable
from typing import Any

from uncuda._base.journal import Journal
from uncuda._torch.redirect import routes

from .. import patching
from . import keeping, kinds, scratch, view, watching

Original = Callable[..., Any]

#: The path behind each descriptor that may come to hold made-up values, and its file's identity.
_opened: dict[int, tuple[str, os.stat_result]] = {}


def _error(number: int, path: Any) -> OSError:
    return OSError(number, os.strerror(number), os.fspath(path))


def _exists(file: Any) -> bool:
    try:
        return os.path.lexists(view.current(file))
    except FileNotFoundError:
        return False


def _os_open(
    original: Original, path: Any, flags: int, *args: Any, is_watched: bool = False, **options: Any
) -> int:
    """A watched file copies a kept one only when it first writes."""
    if options.get("dir_fd") is not None:
        return original(path, flags, *args, **options)
    if not flags & (os.O_WRONLY | os.O_RDWR):
        return original(view.current(path), flags, *args, **options)
    real = view.real(path)
    if flags & os.O_EXCL and flags & os.O_CREAT and _exists(path):
        raise _error(errno.EEXIST, path)
    if flags & os.O_TRUNC or (flags & os.O_CREAT and view.is_hidden(real)):
        actual = keeping.destination(path)
    elif not is_watched and keeping.leads_to_kept(path):
        actual = keeping.withhold_copy(path, most=math.inf)
    else:
        actual = view.current(path)
        if flags & os.O_CREAT:
            keeping.record_if_new(real)
    descriptor = original(actual, flags, *args, **options)
    is_sound = kinds.is_plain(real) or kinds.is_download(real) or keeping.is_exempt(real)
    if (actual is path or os.path.islink(actual)) and not is_sound and not os.path.isdir(real):
        _opened[descriptor] = real, os.fstat(descriptor)
    return descriptor


def _path_behind(descriptor: int) -> str | None:
    path, identity = _opened.pop(descriptor, (None, None))
    return path if identity and os.path.samestat(identity, os.fstat(descriptor)) else None


def _opener(path: Any, flags: int) -> int:
    return os.open(path, flags, 0o666)


def _watched_opener(path: Any, flags: int) -> int:
    with scratch.unwatched():
        return _os_open(os.open, path, flags, 0o666, is_watched=True)


def _open(
    original: Original,
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Any = None,
) -> Any:
    is_path = view.is_path(file)
    is_watched = (
        not scratch.thread.is_unwatched
        and isinstance(mode, str)
        and sorted(mode.replace("+", "w" if "r" in mode else "").replace("r", ""))
        in (["b", "w"], ["a", "b"], ["b", "x"])
        and (encoding, errors, newline) == (None, None, None)
        and (not kinds.is_plain(os.fsdecode(file)) if is_path else file in _opened)
    )
    if is_path and not scratch.thread.is_unwatched:
        opener = opener or (_watched_opener if is_watched else _opener)
    if not is_watched:
        return original(file, mode, buffering, encoding, errors, newline, closefd, opener)
    raw = watching.WatchedFile(os.fspath(file) if is_path else file, mode, closefd, opener)
    watching.watch(raw, _path_behind(raw.fileno()))
    if buffering == 0:
        return raw
    size = buffering if buffering > 1 else io.DEFAULT_BUFFER_SIZE
    return (io.BufferedRandom if "+" in mode else io.BufferedWriter)(raw, size)


def _truncate(original: Original, path: Any, length: int) -> None:
    if view.is_path(path):
        path = keeping.withhold_copy(path) if keeping.leads_to_kept(path) else view.current(path)
    original(path, length)


def _drop(file: Any) -> bool:
    """Let a kept path seem deleted, and say whether it was one."""
    path = view.entry(file)
    view.current(file)
    if os.path.lexists(shadow := scratch.shadow(path)):
        os.unlink(shadow)
    elif not keeping.is_kept(path):
        return False
    view.hide(path)
    keeping.tell("delete", path)
    return True


def _is_folder(path: Any) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _unlink(original: Original, path: Any, *, dir_fd: int | None = None) -> None:
    if dir_fd is not None or _is_folder(path):
        original(path, dir_fd=dir_fd)
    elif not _drop(path):
        is_older = not scratch.is_new(real := view.entry(path))
        original(path)
        if is_older:
            scratch.record(scratch.DELETED, os.path.basename(real))


def _rmdir(original: Original, path: Any, *, dir_fd: int | None = None) -> None:
    if dir_fd is None and view.hidden and os.listdir(path) and not view.listdir(os.listdir, path):
        view.hide(view.entry(path))
    else:
        original(path, dir_fd=dir_fd)


def _rmtree(original: Original, path: Any, *args: Any, **options: Any) -> None:
    is_there = options.get("dir_fd") is None and _is_folder(path)
    if is_there and view.is_hidden(view.entry(path)):
        if not (args[0] if args else options.get("ignore_errors")):
            raise _error(errno.ENOENT, path)
    elif not (is_there and _drop(path)):
        original(path, *args, **options)


def _mkdir(original: Original, path: Any, *args: Any, **options: Any) -> None:
    if options.get("dir_fd") is not None:
        return original(path, *args, **options)
    real = view.entry(path)
    if real in view.hidden and os.path.isdir(real):
        return view.show(real)
    original(path, *args, **options)
    if not keeping.is_exempt(real):
        scratch.record(scratch.MADE, real)


def _carry_records(old: str, new: str, *, is_replacing: bool = False) -> None:
    """What replaces an older file counts as that file."""
    for ledger in (scratch.MADE, scratch.WITHHELD):
        scratch.record(ledger, new, scratch.has(ledger, old) and not is_replacing)
    for name in os.listdir(new) if _is_folder(new) else ():
        _carry_records(os.path.join(old, name), os.path.join(new, name))


def _move(original: Original, old: str, new: str, *, stays: bool) -> None:
    """With `stays`, what the run did not make only seems to move: a link takes the new name."""
    has_shadow = os.path.lexists(shadow := scratch.shadow(old))
    is_replacing = os.path.lexists(new) and not scratch.has(scratch.MADE, new)
    enters_scratch = scratch.holds(new) and not scratch.holds(old)
    is_taken = view.is_changed(new) or keeping.is_kept(new) or enters_scratch
    if _is_folder(old) and not has_shadow and (stays or is_taken):
        if not _exists(new):
            _mkdir(os.mkdir, new)
            scratch.record(scratch.WITHHELD, new, stays)
        if view.listdir(os.listdir, new):
            raise _error(errno.ENOTEMPTY, new)
        for name in view.listdir(os.listdir, old):
            _move(original, os.path.join(old, name), os.path.join(new, name), stays=stays)
        view.hide(old) if os.listdir(old) or not scratch.is_new(old) else os.rmdir(old)
    elif has_shadow or ((stays or is_taken) and not scratch.has(scratch.MADE, old)):
        if os.path.lexists(place := keeping.place_for(new)):
            os.unlink(place)
        shutil.move(shadow, place) if has_shadow else os.symlink(old, place)
        view.hide(old)
    elif is_taken or (is_replacing and scratch.is_made_up(old) and not _is_folder(old)):
        keeping.tell("write", new)
        place = keeping.place_for(new)
        if os.path.islink(old):
            pathlib.Path(place).unlink(missing_ok=True)
            os.symlink(os.path.realpath(old), place)
            os.unlink(old)
        else:
            shutil.move(old, place)
    else:
        original(old, new)
        _carry_records(old, new, is_replacing=is_replacing)
        scratch.record(scratch.WITHHELD, old, False)
        if scratch.is_made_up(new) and not os.path.islink(new):
            keeping.tell("write", new)


def _rename(original: Original, src: Any, dst: Any, **options: Any) -> None:
    old, new = view.entry(src), view.entry(dst)
    has_descriptor = any(folder is not None for folder in options.values())
    is_refused = not _exists(src) or (_exists(dst) and _is_folder(old) != _is_folder(new))
    if has_descriptor or is_refused or (new + os.sep).startswith(old + os.sep):
        return original(src if _exists(src) else view.current(src), dst, **options)
    stays = keeping.is_kept(old)
    _move(original, old, new, stays=stays)
    if stays:
        keeping.tell("delete", old)


def _symlink(original: Original, src: Any, dst: Any, *args: Any, **options: Any) -> None:
    if options.get("dir_fd") is None and (new := view.entry(dst)) in view.hidden:
        keeping.tell("write", new)
        target = os.path.join(os.path.dirname(new), os.fsdecode(src))
        return original(target, keeping.place_for(new))
    original(src, dst, *args, **options)
    if options.get("dir_fd") is None:
        scratch.record(scratch.MADE, new, not keeping.is_exempt(new))
        scratch.record(scratch.WITHHELD, new, False)


def _link(original: Original, src: Any, dst: Any, **options: Any) -> None:
    if not _exists(dst) and (keeping.is_withheld(src) or view.entry(dst) in view.hidden):
        shutil.copyfile(view.current(src), keeping.withhold(dst))
    else:
        original(src, dst, **options)
        _carry_records(view.real(src), view.entry(dst))


def _copyfile(original: Original, src: Any, dst: Any, **options: Any) -> Any:
    source = view.current(src)
    if keeping.is_withheld(src):
        original(source, keeping.withhold(dst))
    else:
        original(source, keeping.destination(dst), **options)
    return dst


def _on_the_real_disk(handler: patching.Handler) -> patching.Handler:
    def call(original: Original, *args: Any, **kwargs: Any) -> Any:
        if scratch.thread.is_unwatched:
            return original(*args, **kwargs)
        with scratch.unwatched():
            return handler(original, *args, **kwargs)

    return call


def _if_view_differs(handler: patching.Handler) -> patching.Handler:
    handle = _on_the_real_disk(handler)

    def call(original: Original, *args: Any, **kwargs: Any) -> Any:
        return handle(original, *args, **kwargs) if view.differs else original(*args, **kwargs)

    return call


class _BuiltIn(staticmethod):  # type: ignore[type-arg]
    """As a built-in function, it does not become a method in a class, and is pickled by name."""

    def __reduce__(self) -> str:
        return self.__func__.__name__


def _forget() -> None:
    for state in (_opened, view.hidden, keeping.told):
        state.clear()
    watching.forget_escapes()
    view.differs = False


def install(journal: Journal) -> None:
    journal.on_undo(_forget)
    changing = {
        **dict.fromkeys(("unlink", "remove"), _unlink),
        **dict.fromkeys(("rename", "replace"), _rename),
        "open": _os_open,
        "truncate": _truncate,
        "mkdir": _mkdir,
        "rmdir": _rmdir,
        "symlink": _symlink,
        "link": _link,
    }
    looking = dict.fromkeys(("stat", "lstat", "chmod", "utime"), view.at_current)
    looking |= {"listdir": view.listdir, "scandir": view.scandir}
    built_ins: list[tuple[Any, str, patching.Handler]] = [
        (builtins, "open", _open),
        *((os, name, _on_the_real_disk(handler)) for name, handler in changing.items()),  # type: ignore[arg-type]
        *((os, name, _if_view_differs(handler)) for name, handler in looking.items()),
    ]
    replacements = {}
    for owner, name, handler in built_ins:
        old = getattr(owner, name)
        routes.wrap(journal, owner, name, None, functools.partial(functools.partial, handler))
        replacements[old] = new = _BuiltIn(getattr(owner, name))
        journal.set(owner, name, new)
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if old in able and new not in able:
                able.add(new)
                journal.on_undo(able.discard, new)
    patching.replace_aliases(journal, replacements)
    # pathlib holds the functions in a class: the first in Python 3.10, the second in 3.13.
    for module, holder in ((pathlib, "_NormalAccessor"), (glob, "_StringGlobber")):
        owner = getattr(module, holder, object)
        for name in list(vars(owner)):
            if callable(value := getattr(owner, name)) and value in replacements:
                journal.set(owner, name, replacements[value])
    patching.intercept(journal, "shutil:rmtree", _on_the_real_disk(_rmtree))
    patching.intercept(journal, "shutil:copyfile", _on_the_real_disk(_copyfile))
