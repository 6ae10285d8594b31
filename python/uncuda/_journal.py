"""Changes to the process, each made together with the way to undo it."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, MutableMapping
from typing import Any

from _uncuda_startup import ImportWatcher

_ABSENT = object()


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
        if module in sys.modules:
            action()
            return

        def around(execute: Callable[[], None]) -> None:
            execute()
            if self._open:
                action()

        self.on_undo(ImportWatcher([module], around).remove)
