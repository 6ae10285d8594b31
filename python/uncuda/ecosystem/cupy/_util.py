"""Remembering a function's results."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .._missing import refuse_other_names
from .cuda.device import get_device_id

_Function = Callable[..., Any]
_memos: list[dict[Any, Any]] = []


def memoize(for_each_device: bool = False) -> Callable[[_Function], _Function]:
    def decorate(function: _Function) -> _Function:
        memo: dict[Any, Any] = {}
        _memos.append(memo)

        @functools.wraps(function)
        def remembering(*args: Any, **kwargs: Any) -> Any:
            key = for_each_device and get_device_id(), args, frozenset(kwargs.items())
            if key not in memo:
                memo[key] = function(*args, **kwargs)
            return memo[key]

        return remembering

    return decorate


def clear_memo() -> None:
    for memo in _memos:
        memo.clear()


refuse_other_names(globals())
