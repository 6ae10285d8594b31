"""The portable redirect: a TorchFunctionMode that rewrites device arguments.

It slows every operator, and reaches neither TorchScript nor threads that were already running.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base.journal import Journal

# Functions that take a device by position, and the position.
_POSITIONAL = {torch.Tensor.to: 1, torch._C._nn._parse_to: 0}


def _names_cuda(value: Any) -> bool:
    return type(value) is int or (isinstance(value, str) and value.startswith("cuda"))


class DeviceMode(TorchFunctionMode):
    """Dynamo inlines `__torch_function__`, so it keeps to what Dynamo can trace."""

    def __init__(self, is_host: bool) -> None:
        super().__init__()
        self.is_host = is_host
        self.enabled = True

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if self.enabled:
            if _names_cuda(kwargs.get("device")):
                kwargs = {**kwargs, "device": torch.device(kwargs["device"])}
            at = _POSITIONAL.get(func, len(args))
            if at < len(args) and _names_cuda(args[at]):
                args = (*args[:at], torch.device(args[at]), *args[at + 1 :])
            if self.is_host and kwargs.get("pin_memory"):
                return func(*args, **{**kwargs, "pin_memory": False}).pin_memory()
        return func(*args, **kwargs)


def _leave(mode: DeviceMode) -> None:
    """Other threads' stacks cannot be reached; there the mode stays, switched off."""
    mode.enabled = False
    stack = [
        torch._C._pop_torch_function_stack() for _ in range(torch._C._len_torch_function_stack())
    ]
    for other in reversed(stack):
        if other is not mode:
            torch._C._push_on_torch_function_stack(other)


def install(target: Target, journal: Journal) -> None:
    mode = DeviceMode(target.is_host)
    journal.on_undo(_leave, mode)
    torch._C._push_on_torch_function_stack(mode)

    bootstrap = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def bootstrap_in_mode(thread: threading.Thread) -> None:
        torch._C._push_on_torch_function_stack(mode)
        try:
            bootstrap(thread)
        finally:
            while torch._C._len_torch_function_stack():
                torch._C._pop_torch_function_stack()

    journal.set(threading.Thread, "_bootstrap_inner", bootstrap_in_mode)

    # This constructor does not consult modes.
    journal.on_undo(_core.restore_generator_class, torch.Generator)
    _core.patch_generator_class(torch.Generator, torch.device)
