"""The error for names that only the real package has."""

from __future__ import annotations

import opcode
import sys
from typing import Any, NoReturn

from uncuda._tables.packages import HOME, describe_missing


def refuse_other_names(namespace: dict[str, Any]) -> None:
    """Give a module, by its globals, a `__getattr__` that names the way out."""
    module = namespace["__name__"].removeprefix(f"{HOME}.")

    def refuse(name: str) -> Any:
        message = describe_missing(f"{module}.{name}")
        # `from ... import` would replace an AttributeError's text, yet `hasattr` needs one.
        caller = sys._getframe().f_back
        if caller and caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]:
            raise ImportError(message, name=module)
        raise AttributeError(message)

    namespace["__getattr__"] = refuse


def refuse_member(owner: str, name: str) -> NoReturn:
    """For the `__getattr__` of a class, which `owner` names."""
    raise AttributeError(describe_missing(f"{owner}.{name}"))
