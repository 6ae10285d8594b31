"""Changes to the process, each made together with the way to undo it."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, MutableMapping
from typing import Any

from _uncuda_hooks import ImportWatcher

_ABSENT = object()


def _after_running_import(spec: Any, action: Callable[[], None]) -> None:
    """A library that is the first to import torch is half executed when activation happens.

    The only trace that importlib leaves when it has finished is to clear a flag on the spec.
    """
    plain = type(spec)

    def set_attribute(self: Any, name: str, value: Any) -> None:
        if name != "_initializing":
            object.__setattr__(self, name, value)
            return
        self.__class__ = plain
        setattr(self, name, value)
        if spec.name in sys.modules:
            action()

    spec.__class__ = type(plain.__name__, (plain,), {"__setattr__": set_attribute})


class Journal:
    def __init__(self) -> None:
        self._undo = contextlib.ExitStack()
        self._open = True

    def on_undo(self, action: Callable[..., Any], *args: Any) -> None:
        self._undo.callback(action, *args)

    def undo(self) -> None:
        """Undo everything, newest first, even if some of it fails."""
        self._open = False
        self._undo.close()

    def set(self, owner: Any, name: str, value: Any) -> None:
        """Set an attribute. One that was inherited is inherited again afterwards."""
        previous = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        if previous is _ABSENT:
            self.on_undo(delattr, owner, name)
        else:
            self.on_undo(setattr, owner, name, previous)

    def set_item(self, mapping: MutableMapping[Any, Any], key: Any, value: Any) -> None:
        if key in mapping:
            self.on_undo(mapping.__setitem__, key, mapping[key])
        else:
            self.on_undo(mapping.pop, key, None)
        mapping[key] = value

    def set_variable(self, name: str, value: str) -> None:
        self.set_item(os.environ, name, value)

    def when_variable_is_set(self, action: Callable[[str, str], None]) -> None:
        """Call `action(name, value)` for each assignment to `os.environ`, just before it shows."""
        putenv = os.putenv

        def putenv_and_tell(name: bytes | str, value: bytes | str, /) -> None:
            putenv(name, value)
            action(os.fsdecode(name), os.fsdecode(value))

        self.set(os, "putenv", putenv_and_tell)

    def when_imported(self, module: str, action: Callable[[], None]) -> None:
        """Run `action` once the module has been imported, which may be now."""

        def act() -> None:
            if self._open:
                action()

        def around(execute: Callable[[], None]) -> None:
            execute()
            act()

        loaded = sys.modules.get(module)
        spec = getattr(loaded, "__spec__", None)
        if loaded is None:
            self.on_undo(ImportWatcher([module], around).remove)
        elif getattr(spec, "_initializing", False):
            _after_running_import(spec, act)
        else:
            action()

    def before_import(self, module: str, action: Callable[[], None]) -> None:
        """Run `action` once, just before the module's code; now if that has already begun."""
        if sys.modules.get(module) is not None:
            action()
            return

        def around(execute: Callable[[], None]) -> None:
            watcher.remove()
            if self._open:
                action()
            execute()

        watcher = ImportWatcher([module], around)
        self.on_undo(watcher.remove)
