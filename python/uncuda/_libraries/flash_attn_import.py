"""Makes `flash_attn` name our package, with metadata, where the real one cannot run.

Needs no torch: libraries look for the package before they import anything.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import mmap
import os
import re
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from _uncuda_hooks import AliasLoader, ImportHook
from uncuda._backends.session import is_activated
from uncuda._base import settings
from uncuda._tables.flash_attn import FOLDER, PACKAGE, VERSION, describe_missing

if TYPE_CHECKING:
    from uncuda._base.journal import Journal

_NAME = "flash_attn"
_METADATA = {
    "METADATA": f"Metadata-Version: 2.1\nName: {_NAME}\nVersion: {VERSION}\n"
    "Summary: uncuda's implementation of flash-attention's interface\n",
    "top_level.txt": f"{_NAME}\n",
    "INSTALLER": "uncuda\n",
}


@functools.cache
def _links_cuda(extension: str) -> bool:
    """Or ROCm. A vendor's port may keep the extension's name, but links its own runtime."""
    with (
        contextlib.suppress(OSError, ValueError),
        open(extension, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return content.find(b"libc10_cuda.so") >= 0 or content.find(b"libc10_hip.so") >= 0
    return False


def _needs_cuda(spec: ModuleSpec) -> bool:
    """True of flash-attention as its authors ship it; false of ports and of namesakes."""
    folder = next(iter(spec.submodule_search_locations or ()), None)
    if folder is None:
        return False
    interface = Path(folder, "flash_attn_interface.py")
    if not interface.is_file():
        # flash-attention 4 installs only `cute`, and uninstalling may leave the folder.
        return os.path.isdir(folder) and set(os.listdir(folder)) <= {"cute", "__pycache__"}
    source = interface.read_text(encoding="utf-8", errors="replace")
    # A port imports an extension of its own.
    imported = set(re.findall(r"^\s*import (flash_attn_\w+)", source, re.MULTILINE))
    if not imported or not imported <= {"flash_attn_2_cuda", "flash_attn_cuda"}:
        return False
    extensions = filter(None, map(PathFinder.find_spec, imported))
    return all(_links_cuda(extension.origin or "") for extension in extensions)


def _is_being_imported() -> bool:
    """As opposed to looked for, as by `importlib.util.find_spec`, which should get None."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name in ("find_spec", "_find_spec"):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == "_find_and_load_unlocked"


def _our_distribution() -> Any:
    from importlib.metadata import Distribution

    class Ours(Distribution):
        def read_text(self, filename: str) -> str | None:
            return _METADATA.get(filename)

        def locate_file(self, path: Any) -> Any:
            return FOLDER.parent / path

    return Ours()


def _installed_behind(hook: ImportHook) -> ModuleSpec | None:
    """What `import flash_attn` would find without uncuda."""
    return hook.find_behind(_NAME, hooked=False)


class _ActivatingLoader(AliasLoader):
    def exec_module(self, module: ModuleType) -> None:
        """Importing torch activates, which puts the finder that decides in place."""
        del sys.modules[_NAME]
        importlib.import_module("torch")
        if is_activated():
            importlib.import_module(_NAME)
        else:
            super().exec_module(module)


def _spec(name: str, loader: Any = AliasLoader) -> ModuleSpec | None:
    """Our modules keep their own names, so that they see the true device."""
    path = FOLDER.joinpath(*name.split(".")[1:])
    is_package = path.is_dir()
    source = path / "__init__.py" if is_package else path.with_name(f"{path.name}.py")
    if not source.is_file():
        return None
    spec = ModuleSpec(name, loader(PACKAGE + name.removeprefix(_NAME)), origin=str(source))
    spec.submodule_search_locations = [str(path)] if is_package else None
    spec.has_location = True
    return spec


def _is_ours(module: object) -> bool:
    return f"{getattr(module, '__name__', '')}.".startswith(f"{PACKAGE}.")


def _loaded() -> list[str]:
    return [name for name in list(sys.modules) if name.partition(".")[0] == _NAME]


def _forget_ours() -> None:
    for name in _loaded():
        if _is_ours(sys.modules[name]):
            del sys.modules[name]


class Finder:
    """Answers during an activation."""

    def __init__(self, hook: ImportHook, has_cuda: bool, journal: Journal) -> None:
        self._hook = hook
        self._has_cuda = has_cuda
        # The real one imports without a GPU, and fails only when it is called.
        imported = getattr(sys.modules.get(_NAME), "__spec__", None)
        if imported is not None and self._replaces(imported):
            journal.on_undo(sys.modules.update, {name: sys.modules.pop(name) for name in _loaded()})
        journal.on_undo(_forget_ours)

    def _replaces(self, installed: ModuleSpec | None) -> bool:
        return installed is None or (not self._has_cuda and _needs_cuda(installed))

    def find_spec(self, name: str) -> ModuleSpec | None:
        if name == _NAME:
            return _spec(name) if self._replaces(_installed_behind(self._hook)) else None
        if not _is_ours(sys.modules.get(_NAME)):
            return None
        spec = _spec(name)
        if spec is None and _is_being_imported():
            raise ModuleNotFoundError(describe_missing(name), name=name)
        return spec

    def find_distributions(self) -> Iterable[Any]:
        return [_our_distribution()] if self._replaces(_installed_behind(self._hook)) else []


class EarlyFinder:
    """Answers under `uncuda run` until torch is imported, so before the back end is known."""

    def __init__(self, hook: ImportHook) -> None:
        self._hook = hook

    def _will_activate(self) -> bool:
        has_torch = "torch" in sys.modules or PathFinder.find_spec("torch") is not None
        return has_torch and not settings.switch("NO_PATCH")

    def find_spec(self, name: str) -> ModuleSpec | None:
        if name != _NAME or not self._will_activate():
            return None
        installed = _installed_behind(self._hook)
        return (
            _spec(name, _ActivatingLoader) if installed is None or _needs_cuda(installed) else None
        )

    def find_distributions(self) -> Iterable[Any]:
        """An installed package speaks for itself meanwhile."""
        is_offered = self._will_activate() and _installed_behind(self._hook) is None
        return [_our_distribution()] if is_offered else []
