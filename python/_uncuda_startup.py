"""Runs code when a module is imported, and so activates uncuda along with torch.

`uncuda.pth` loads this in every Python process started under `uncuda run`. It stands
outside the package so that processes which never import torch pay next to nothing.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Around = Callable[[Callable[[], None]], None]


class _WrappedLoader:
    def __init__(self, loader: Any, around: Around) -> None:
        self._loader = loader
        self._around = around

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._around(lambda: self._loader.exec_module(module))


class ImportWatcher:
    """Hands the execution of the named modules to `around`, until it is removed."""

    def __init__(self, names: Iterable[str], around: Around) -> None:
        self._names = frozenset(names)
        self._around = around
        sys.meta_path.insert(0, self)

    def remove(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        finders = sys.meta_path
        if name not in self._names or self not in finders:
            return None
        for finder in finders[finders.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _WrappedLoader(spec.loader, self._around)  # type: ignore[assignment]
                return spec
        return None


class _ExplainingHook:
    def __init__(self, previous: Callable[..., Any]) -> None:
        self.previous = previous

    def __call__(self, kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        self.previous(kind, error, traceback)
        if isinstance(error, Exception):
            from uncuda._explain import explain

            explain(error)

    def remove(self) -> None:
        if sys.excepthook is self:
            sys.excepthook = self.previous


def explain_uncaught_errors() -> Callable[[], None]:
    """Return the way to undo it."""
    if isinstance(sys.excepthook, _ExplainingHook):
        return lambda: None
    sys.excepthook = hook = _ExplainingHook(sys.excepthook)
    return hook.remove


class _EarlyFlashAttn:
    """Offers flash_attn until activation does. Loads nothing until it is asked."""

    def __init__(self) -> None:
        sys.meta_path.insert(0, self)

    def remove(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def _finder(self) -> Any:
        from uncuda.ecosystem._flash_attn_import import EarlyFinder

        return EarlyFinder(self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return self._finder().find_spec(name, path, target) if name == "flash_attn" else None

    def find_distributions(self, context: Any = None) -> Any:
        name = getattr(context, "name", None) or "flash"
        return self._finder().find_distributions(context) if name[:5].lower() == "flash" else ()


# A vendor adapter imports torch before it has registered its device, so activation waits
# for whichever of these was imported first.
ENTRY_MODULES = ("torch", "torch_npu", "torch_mlu", "torch_musa")
# These look for the device before they import torch, if they ever do.
NEED_ACTIVATION = ("pynvml", "triton", "vllm")
installed = False
importing = False


def activate_with_torch() -> None:
    global installed
    if installed:
        return
    installed = True

    def around(execute: Callable[[], None]) -> None:
        global importing
        if importing:
            execute()
            return
        importing = True
        try:
            from uncuda._inherit import import_and_activate

            if import_and_activate(execute):
                watcher.remove()
                early_watcher.remove()
                flash_attn.remove()
        finally:
            importing = False

    def torch_first(execute: Callable[[], None]) -> None:
        from importlib.util import find_spec

        if not importing and "torch" not in sys.modules and find_spec("torch") is not None:
            __import__("torch")
        execute()

    flash_attn = _EarlyFlashAttn()
    watcher = ImportWatcher(ENTRY_MODULES, around)
    early_watcher = ImportWatcher(NEED_ACTIVATION, torch_first)
    explain_uncaught_errors()
