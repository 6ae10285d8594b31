"""Giving a module that is already imported attributes that are computed."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any


class ModuleWithProperties(ModuleType):
    """Derive from this, and assign the class to a module's `__class__`."""

    if sys.version_info >= (3, 14):
        # A line that has run before would read the module's dictionary and miss the property.
        # Python takes that short cut unless the class has a way of its own to find attributes.
        def __getattr__(self, name: str) -> Any:
            return super().__getattribute__(name)
