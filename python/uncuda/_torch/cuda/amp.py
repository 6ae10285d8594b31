"""Autocast and GradScaler. They compare device strings in Python, and would switch off."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

import torch

from uncuda._backends.target import Target
from uncuda._base.journal import Journal

from ..redirect import routes

Function = Callable[..., Any]
_is_enabled = torch._C.is_autocast_enabled
_get_dtype = torch._C.get_autocast_dtype
_set_enabled = torch._C.set_autocast_enabled
_set_dtype = torch._C.set_autocast_dtype


class _Autocast:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._translate = target.translate
        self._default = threading.local()

    def _shares_cpu_default(self) -> bool:
        """Outside all regions the CPU's own default is in force, which is not CUDA's."""
        torch.autocast_increment_nesting()
        return torch.autocast_decrement_nesting() == 0 and self._target.is_host

    def cuda_dtype(self) -> Any:
        if self._shares_cpu_default():
            return getattr(self._default, "dtype", torch.float16)
        return _get_dtype(self._target.device_type)

    def constructor(self, original: Function) -> Function:
        def __init__(
            region: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any
        ) -> None:
            if self._translate(device_type) is not device_type:
                device_type = self._target.device_type
                dtype = self.cuda_dtype() if dtype is None else dtype
            original(region, device_type, dtype, *args, **kwargs)

        return __init__

    def is_autocast_enabled(self, device_type: str = "cuda") -> bool:
        return bool(_is_enabled(self._translate(device_type)))

    def set_autocast_enabled(self, device_type: Any = "cuda", enabled: bool | None = None) -> None:
        if enabled is None:
            device_type, enabled = "cuda", device_type
        if enabled and device_type == "cuda" and not _is_enabled(self._target.device_type):
            _set_dtype(self._target.device_type, self.cuda_dtype())
        _set_enabled(self._translate(device_type), enabled)

    def get_autocast_dtype(self, device_type: str = "cuda") -> Any:
        return self.cuda_dtype() if device_type == "cuda" else _get_dtype(device_type)

    def set_autocast_dtype(self, device_type: str, dtype: Any) -> None:
        if device_type == "cuda" and self._shares_cpu_default():
            self._default.dtype = dtype
            if not _is_enabled("cpu"):
                return
        _set_dtype(self._translate(device_type), dtype)

    def scaler_constructor(self, original: Function) -> Function:
        def __init__(scaler: Any, device: Any = "cuda", *args: Any, **kwargs: Any) -> None:
            original(scaler, self._translate(device), *args, **kwargs)

        return __init__


def _keep_scriptable(journal: Journal, original: Function, replacement: Function) -> None:
    """TorchScript knows built-in functions by their identity."""
    builtins = torch.jit._builtins._get_builtin_table()
    if id(original) in builtins:
        journal.set_item(builtins, id(replacement), builtins[id(original)])


def install(target: Target, journal: Journal) -> None:
    autocast = _Autocast(target)
    routes.wrap(journal, torch.autocast, "__init__", "amp.autocast", autocast.constructor)
    routes.wrap(
        journal, torch.amp.GradScaler, "__init__", "amp.GradScaler", autocast.scaler_constructor
    )
    # torch saves and restores the dtype of each device type, so it must see them as they are.
    for name, replacement, by_view in (
        ("is_autocast_enabled", autocast.is_autocast_enabled, False),
        ("set_autocast_enabled", autocast.set_autocast_enabled, False),
        ("get_autocast_dtype", autocast.get_autocast_dtype, True),
        ("set_autocast_dtype", autocast.set_autocast_dtype, True),
        ("get_autocast_gpu_dtype", autocast.get_autocast_dtype, False),
        ("set_autocast_gpu_dtype", functools.partial(autocast.set_autocast_dtype, "cuda"), False),
    ):
        original = getattr(torch, name)
        query = not name.startswith("set")
        routes.replace(
            journal, torch, name, f"torch.{name}", replacement, by_view=by_view, query=query
        )
        _keep_scriptable(journal, original, getattr(torch, name))

    # For custom_fwd. A plain function, because Dynamo traces into it.
    cast, real_type = torch.amp.autocast_mode._cast, target.device_type

    def _cast(value: Any, device_type: str, dtype: Any) -> Any:
        return cast(value, real_type if device_type == "cuda" else device_type, dtype)

    journal.set(torch.amp.autocast_mode, "_cast", _cast)
