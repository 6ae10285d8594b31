"""Calling a compiled part through its C interface."""

from __future__ import annotations

import ctypes
from typing import Any

from uncuda.exceptions import BuildError

from . import parts

_C_TYPES: dict[type, Any] = {int: ctypes.c_int64, bool: ctypes.c_int64, float: ctypes.c_double}


class Library:
    def __init__(self, part: str, quiet: bool) -> None:
        self._part = part
        path = parts.library_path(part, quiet)
        try:
            self._functions = ctypes.PyDLL(str(path))
        except OSError as error:
            raise BuildError(f"{error}; `uncuda build --force` compiles it again") from None

    def call(self, name: str, *args: Any) -> None:
        """Each function returns null, or a message that is raised as a RuntimeError."""
        function = getattr(self._functions, f"uncuda_{self._part}_{name}")
        function.restype = ctypes.c_char_p
        if message := function(*(_C_TYPES[type(a)](a) if type(a) in _C_TYPES else a for a in args)):
            raise RuntimeError(message.decode(errors="replace"))
