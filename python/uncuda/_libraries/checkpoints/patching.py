"""Putting a function of ours before one of another library, if its release has that function."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from uncuda._base.journal import Journal
from uncuda._torch.redirect import routes

#: Takes the original function, and then that function's arguments.
Handler = Callable[..., Any]

# The import system calls these modules' functions.
_LEFT_ALONE = ("posix", "_io")


def intercept(journal: Journal, address: str, handler: Handler) -> None:
    """`address` is such as "module:Class.method". This imports nothing."""
    module, _, path = address.partition(":")
    *owners, name = path.split(".")

    def patch() -> None:
        owner: Any = sys.modules[module]
        for part in owners:
            owner = getattr(owner, part, None)
        if hasattr(owner, name):
            routes.wrap(journal, owner, name, None, lambda old: functools.partial(handler, old))

    journal.when_imported(module, patch)


def replace_aliases(journal: Journal, replacements: dict[Any, Any]) -> None:
    """A built-in that was imported by name does not follow its module's attribute."""
    by_identity = {id(old): new for old, new in replacements.items()}
    for module_name, module in list(sys.modules.items()):
        if type(module) is ModuleType and module_name not in _LEFT_ALONE:
            for name, value in list(vars(module).items()):
                if id(value) in by_identity:
                    journal.set(module, name, by_identity[id(value)])


def arguments(function: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    """Those of a call, by name. The function's first parameters need not be positional-only."""
    return {**dict(zip(inspect.signature(function).parameters, args, strict=False)), **kwargs}
