"""The standard library's calls that change files."""

from __future__ import annotations

import builtins
import errno
import functools
import glob
import io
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


def _os_open(original: Original, path: Any, flags: int, *args: Any, **options: Any) -> int:
    if options.get("dir_fd") is not None:
        return original(path, flags, *args, **options)
    if not flags & (os.O_WRONLY | os.O_RDWR):
        return original(view.current(path), flags, *args, **options)
    real = view.real(path)
    if flags & os.O_EXCL and flags & os.O_CREAT and _exists(path):
        raise _error(errno.EEXIST, path)
    if flags & os.O_TRUNC or (flags & os.O_CREAT and view.is_hidden(real)):
        actual = keeping.destination(path)
    else:
        actual = view.current(path)
        if flags & os.O_CREAT:
            keeping.record_if_new(real)
    descriptor = original(actual, flags, *args, **options)
    is_sound = kinds.is_plain(real) or kinds.is_download(real) or keeping.is_exempt(real)
    if actual is path and not is_sound and not os.path.isdir(real):
        _opened[descriptor] = real, os.fstat(descriptor)
    return descriptor


def _path_behind(descriptor: int) -> str | None:
    path, identity = _opened.pop(descriptor, (None, None))
    return path if identity and os.path.samestat(identity, os.fstat(descriptor)) else None


def _opener(path: Any, flags: int) -> int:
    return os.open(path, flags, 0o666)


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
    if is_path and not scratch.thread.is_unwatched:
        opener = opener or _opener
    is_watched = (
        not scratch.thread.is_unwatched
        and isinstance(mode, str)
        and sorted(mode.replace("+", "w" if "r" in mode else "").replace("r", ""))
        in (["b", "w"], ["a", "b"], ["b", "x"])
        and (encoding, errors, newline) == (None, None, None)
        and (not kinds.is_plain(os.fsdecode(file)) if is_path else file in _opened)
    )
    if not is_watched:
        return original(file, mode, buffering, encoding, errors, newline, closefd, opener)
    raw = watching.WatchedFile(os.fspath(file) if is_path else file, mode, closefd, opener)
    watching.watch(raw, _path_behind(raw.fileno()))
    if buffering == 0:
        return raw
    size = buffering if buffering > 1 else io.DEFAULT_BUFFER_SIZE
    return (io.BufferedRandom if "+" in mode else io.BufferedWriter)(raw, size)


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


def _is_our_link(path: Any) -> bool:
    return os.path.islink(path) and scratch.holds(os.fsdecode(os.readlink(path)))


def _unlink(original: Original, path: Any, *, dir_fd: int | None = None) -> None:
    if dir_fd is not None or _is_folder(path) or not _drop(path):
        original(path, dir_fd=dir_fd)


def _rmdir(original: Original, path: Any, *, dir_fd: int | None = None) -> None:
    if dir_fd is None and view.hidden and os.listdir(path) and not view.listdir(os.listdir, path):
        view.hide(view.entry(path))
    else:
        original(path, dir_fd=dir_fd)


def _rmtree(original: Original, path: Any, *args: Any, **options: Any) -> None:
    is_there = options.get("dir_fd") is None and _is_folder(path)
    if options.get("dir_fd") is None and _is_our_link(path) and os.path.isdir(path):
        os.unlink(path)
    elif is_there and view.is_hidden(view.entry(path)):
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
    if not (keeping.is_exempt(real) or scratch.is_made(real)):
        scratch.record(scratch.MADE, real)


def _is_taken(path: str) -> bool:
    """Whether what is put there must go to a shadow."""
    return not _is_folder(path) and (keeping.is_kept(path) or view.is_changed(path))


def _shadow_for(path: str) -> str:
    scratch.record(scratch.WITHHELD, path)
    keeping.tell("write", path)
    return keeping.new_shadow(path)


def _rename(original: Original, src: Any, dst: Any, **options: Any) -> None:
    old, new = view.entry(src), view.entry(dst)
    if any(folder is not None for folder in options.values()) or old == new or not _exists(src):
        return original(view.current(src), dst, **options)
    if keeping.is_kept(old) or view.is_changed(old):
        _move_link(_set_aside(old), new)
    elif _is_our_link(old):
        _move_link(old, new)
        keeping.tell("write", new)
    elif _is_folder(old) and _is_folder(new) and new in view.hidden:
        view.show(new)
        for name in os.listdir(old):
            _rename(original, os.path.join(old, name), os.path.join(new, name))
        os.rmdir(old)
    elif not _is_folder(old) and _is_taken(new):
        keeping.move_into(old, _shadow_for(new))
    else:
        if scratch.is_made(old):
            keeping.record_if_new(new)
        original(src, dst)
        _record_links_in(new)


def _set_aside(kept: str) -> str:
    """Let it seem gone, and return a link of ours to what the program took it to be."""
    content, link = scratch.new_file(os.path.basename(kept)), scratch.new_file("link")
    if (actual := view.current(kept)) == kept:
        os.symlink(kept, content)
    else:
        shutil.copyfile(actual, content, follow_symlinks=False)
    _drop(kept)
    os.symlink(content, link)
    return link


def _move_link(link: str, new: str) -> None:
    if _is_folder(new) or (os.path.lexists(new) and not scratch.is_made(new)):
        place = _shadow_for(new)
    else:
        keeping.record_if_new(place := new)
    if os.path.lexists(place):
        os.unlink(place)
    os.symlink(os.readlink(link), place)
    os.unlink(link)


def _record_links_in(folder: str) -> None:
    for parent, _, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if _is_our_link(path):
                scratch.record(scratch.MADE, path)


def _symlink(original: Original, src: Any, dst: Any, *args: Any, **options: Any) -> None:
    if options.get("dir_fd") is None and (new := view.entry(dst)) in view.hidden:
        target = os.path.join(os.path.dirname(new), os.fsdecode(src))
        return original(target, _shadow_for(new))
    if options.get("dir_fd") is None:
        keeping.record_if_new(new)
    original(src, dst, *args, **options)


def _link(original: Original, src: Any, dst: Any, **options: Any) -> None:
    if not _exists(dst) and (keeping.is_withheld(src) or view.entry(dst) in view.hidden):
        shutil.copyfile(view.current(src), keeping.withhold(dst))
    else:
        original(src, dst, **options)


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


def _forget() -> None:
    for state in (_opened, view.hidden, keeping.told, watching.escapes):
        state.clear()
    view.differs = False


def install(journal: Journal) -> None:
    journal.on_undo(_forget)
    changing = {
        **dict.fromkeys(("unlink", "remove"), _unlink),
        **dict.fromkeys(("rename", "replace"), _rename),
        "open": _os_open,
        "mkdir": _mkdir,
        "rmdir": _rmdir,
        "symlink": _symlink,
        "link": _link,
    }
    looking = {"stat": view.stat, "lstat": view.stat}
    looking |= {"listdir": view.listdir, "scandir": view.scandir}  # type: ignore[dict-item]
    built_ins: list[tuple[Any, str, patching.Handler]] = [
        (builtins, "open", _open),
        *((os, name, _on_the_real_disk(handler)) for name, handler in changing.items()),  # type: ignore[arg-type]
        *((os, name, _if_view_differs(handler)) for name, handler in looking.items()),
    ]
    replacements = {}
    for owner, name, handler in built_ins:
        old = getattr(owner, name)
        routes.wrap(journal, owner, name, None, functools.partial(functools.partial, handler))
        replacements[old] = new = getattr(owner, name)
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
                journal.set(owner, name, staticmethod(replacements[value]))
    patching.intercept(journal, "shutil:rmtree", _on_the_real_disk(_rmtree))
    patching.intercept(journal, "shutil:copyfile", _on_the_real_disk(_copyfile))
