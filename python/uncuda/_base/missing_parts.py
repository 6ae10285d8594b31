"""A compiled part may not have been built, or may not load. Only what uses it fails then."""

from __future__ import annotations

import importlib
from typing import Any

from uncuda.exceptions import UnsupportedError

MODULES = {"_probe": "doctor", "_kernels": "translator of kernels", "_tasks": "task runtime"}


def explain(part: str, cause: Exception | str) -> UnsupportedError:
    return UnsupportedError(
        f"uncuda's {part} was not built, or does not load ({cause}). Install uncuda again with "
        "`pip install -v .`, which shows the compiler's errors"
    )


class _Missing:
    def __init__(self, part: str, cause: ImportError) -> None:
        self._part, self._cause = part, str(cause)

    def __getattr__(self, name: str) -> Any:
        # Tools that look through modules ask for such names.
        if name.startswith("__") and name != "__file__":
            raise AttributeError(name)
        raise explain(self._part, self._cause)


def load(name: str) -> Any:
    """The module, or else an object that raises when it is used."""
    try:
        return importlib.import_module(f"uncuda.{name}")
    except ImportError as error:
        return _Missing(MODULES[name], error)


def require(name: str) -> None:
    """For a package that cannot be imported without the module."""
    try:
        importlib.import_module(f"uncuda.{name}")
    except ImportError as error:
        raise ImportError(str(explain(MODULES[name], error)), name=f"uncuda.{name}") from None
