"""Redirecting one of torch's functions while it keeps its identity.

A Python function gets the code of a trampoline, so every alias of it follows: those in
torch's submodules, in Dynamo's tables, and in modules that imported it before activation.
A built-in function cannot change, and is replaced by a trampoline instead.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

import torch

from uncuda import _core
from uncuda._base.journal import Journal
from uncuda._base.release import torch_release
from uncuda._tables.torch_releases import OLDEST_COMPLETE_TORCH

#: Set on functions that only answer a question, so that a compiler may fold them.
QUERY_MARK = "_uncuda_query"

# Dynamo does not trace into files in this folder.
_TRAMPOLINE_FILE = os.path.join(os.path.dirname(torch.cuda.__file__), "<uncuda>")

#: Every trampoline's code, for Dynamo to skip.
trampoline_codes: list[CodeType] = []


@functools.cache
def _trampoline(free_names: tuple[str, ...]) -> CodeType:
    """A function can only take code that has as many free variables as its own."""
    captured = ", ".join(free_names)
    source = (
        f"def enclosing({captured}):\n"
        "    def uncuda_route(*args, _uncuda_route, **kwargs):\n"
        "        return _uncuda_route()(*args, **kwargs)\n"
        f"        [{captured}]\n"
        "    return uncuda_route\n"
    )
    scope: dict[str, Any] = {}
    exec(compile(source, _TRAMPOLINE_FILE, "exec"), scope)
    trampoline_codes.append(scope["enclosing"](*free_names).__code__)
    return trampoline_codes[-1]


def copy_of(function: FunctionType) -> FunctionType:
    copy = FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    copy.__qualname__ = function.__qualname__
    copy.__annotations__ = function.__annotations__
    vars(copy).update(vars(function))
    return copy


def _restore(function: FunctionType, saved: FunctionType) -> None:
    function.__code__ = saved.__code__
    function.__kwdefaults__ = saved.__kwdefaults__


def wrap(
    journal: Journal,
    owner: Any,
    attribute: str,
    name: str | None,
    make: Callable[[Callable[..., Any]], Callable[..., Any]],
    *,
    by_view: bool = False,
    query: bool = False,
) -> None:
    """Send calls of `owner.attribute` to `make(original)`, and count them under `name`, if any.

    With `by_view`, callers who are shown the truth still reach the original.
    """
    # An old torch has yet to get the function. A recent one must have moved it, which is an error.
    if not hasattr(owner, attribute) and torch_release() < OLDEST_COMPLETE_TORCH:
        return
    function = getattr(owner, attribute)
    in_place = isinstance(function, FunctionType)
    original = copy_of(function) if in_place else function
    route = _core.Route(name or "", original, make(original), by_view)
    journal.on_undo(route.close)
    if in_place:
        journal.on_undo(_restore, function, original)
        journal.set(function, "__wrapped__", original)
        function.__kwdefaults__ = {**(original.__kwdefaults__ or {}), "_uncuda_route": route}
        function.__code__ = _trampoline(original.__code__.co_freevars)
    else:
        function = FunctionType(_trampoline(()), globals())
        function.__kwdefaults__ = {"_uncuda_route": route}
        functools.update_wrapper(function, original, updated=())
        # Pickle and generated graphs find a function by these names.
        in_class = isinstance(owner, type)
        function.__name__ = attribute
        function.__module__ = owner.__module__ if in_class else owner.__name__
        function.__qualname__ = f"{owner.__qualname__}.{attribute}" if in_class else attribute
        journal.set(owner, attribute, function)
    if query:
        journal.set(function, QUERY_MARK, True)


def replace(
    journal: Journal,
    owner: Any,
    attribute: str,
    name: str,
    replacement: Callable[..., Any],
    *,
    by_view: bool = False,
    query: bool = False,
) -> None:
    """`wrap`, for a replacement that has no use for the original."""
    wrap(journal, owner, attribute, name, lambda _: replacement, by_view=by_view, query=query)


def route_of(function: Any) -> _core.Route | None:
    defaults = function.__kwdefaults__ if type(function) is FunctionType else None
    return defaults.get("_uncuda_route") if defaults else None


@contextlib.contextmanager
def seeing_cuda() -> Iterator[None]:
    """Within it every caller is shown CUDA, torch too. It also serves as a decorator."""
    previous = _core.force_view(True)
    try:
        yield
    finally:
        _core.force_view(previous)


def returning(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value
