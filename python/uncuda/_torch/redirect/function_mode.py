"""The portable redirect: a TorchFunctionMode that rewrites device arguments.

It slows every operator. It misses other threads that were already running than the main one, and
what torch calls back during an operator, other than autograd's functions and custom operators.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import numbers
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend

from . import routes, torchscript

# Functions that take a device by position, and the position.
_POSITIONAL = {
    **dict.fromkeys((torch.Tensor.to, torch.ops.aten.to, torch.ops.aten.to.device), 1),
    torch.Tensor.pin_memory: 1,
    torch._C._nn._parse_to: 0,
}
_PendingCall = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
# Python may make these calls at any later time.
_pending_calls: list[Any] = []


def _names_cuda(value: Any) -> bool:
    if value is None or isinstance(value, (torch.device, torch.dtype, torch.Tensor, bool)):
        return False
    return (
        value.startswith("cuda") if isinstance(value, str) else isinstance(value, numbers.Integral)
    )


def _device(value: Any) -> torch.device:
    return torch.device(value if isinstance(value, str) else int(value))


def _as_method(func: Callable[..., Any]) -> Callable[..., Any]:
    """Dynamo knows the methods that uncuda replaces by their names, and not as functions."""
    for name in ("cuda", "type", "get_device", "is_pinned", "record_stream"):
        if func is getattr(torch.Tensor, name):
            return lambda tensor, *args, **kwargs: getattr(tensor, name)(*args, **kwargs)
    return func


class DeviceMode(TorchFunctionMode):
    """Dynamo inlines `__torch_function__`, so it keeps to what Dynamo can trace."""

    def __init__(self, imitates_pinning: bool) -> None:
        super().__init__()
        self.imitates_pinning = imitates_pinning
        self.enabled = True

    def call(self, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return func(*args, **kwargs)

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if self.enabled:
            if torch.compiler.is_dynamo_compiling():
                func = _as_method(func)
            if _names_cuda(kwargs.get("device")):
                kwargs = {**kwargs, "device": _device(kwargs["device"])}
            at = _POSITIONAL.get(func, len(args))
            if at < len(args) and _names_cuda(args[at]):
                args = (*args[:at], _device(args[at]), *args[at + 1 :])
            if self.imitates_pinning and kwargs.get("pin_memory"):
                return func(*args, **{**kwargs, "pin_memory": False}).pin_memory()
            return self.call(func, args, kwargs)
        return func(*args, **kwargs)


# Compiled by themselves after a graph break, they would be reused for another `func`.
routes.trampoline_codes.extend((DeviceMode.__torch_function__.__code__, DeviceMode.call.__code__))


def make_calls_with(call: Callable[..., Any], journal: Journal) -> None:
    """It replaces `DeviceMode.call`, which makes each call, once its devices are translated."""
    routes.trampoline_codes.append(call.__code__)
    journal.set(DeviceMode, "call", call)


def _staying_in(mode: DeviceMode, function: Callable[..., Any]) -> Callable[..., Any]:
    """A mode is left during a call that it handles, and some of those call the program again."""

    def call_in_mode(*args: Any, **kwargs: Any) -> Any:
        is_inside = mode in torch.overrides._get_current_function_mode_stack()
        with contextlib.nullcontext() if is_inside else mode:
            return function(*args, **kwargs)

    return call_in_mode


def _with_kernels_in(mode: DeviceMode, original: Callable[..., Any]) -> Callable[..., Any]:
    def impl(library: Any, op_name: Any, fn: Any, *args: Any, **kwargs: Any) -> Any:
        is_programs = isinstance(fn, FunctionType) and library.ns not in ("aten", "prims")
        if is_programs and fn is not torch.library.fallthrough_kernel:
            fn = functools.wraps(fn)(_staying_in(mode, fn))
        return original(library, op_name, fn, *args, **kwargs)

    return impl


def _translating_device(original: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that consults no mode."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if _names_cuda(kwargs.get("device")):
            kwargs["device"] = _device(kwargs["device"])
        return original(*args, **kwargs)

    return call


def _restack(bottom: list[DeviceMode], without: DeviceMode) -> None:
    stack = [
        torch._C._pop_torch_function_stack() for _ in range(torch._C._len_torch_function_stack())
    ]
    for other in (*bottom, *(each for each in reversed(stack) if each is not without)):
        torch._C._push_on_torch_function_stack(other)


def _enter_in_main_thread(mode: DeviceMode) -> None:
    """For a program that first imports torch in a worker."""

    def enter(_: object) -> int:
        if mode.enabled:
            _restack([mode], mode)
        return 0

    _pending_calls.append(_PendingCall(enter))
    ctypes.pythonapi.Py_AddPendingCall(_pending_calls[-1], None)


def _leave(mode: DeviceMode) -> None:
    """Other threads' stacks cannot be reached; there the mode stays, switched off."""
    mode.enabled = False
    _restack([], mode)


def install(target: Target, journal: Journal) -> None:
    mode = DeviceMode(target.record.backend in (Backend.CPU, Backend.MPS))
    journal.on_undo(_leave, mode)
    torch._C._push_on_torch_function_stack(mode)
    if threading.current_thread() is not threading.main_thread():
        _enter_in_main_thread(mode)

    bootstrap = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def bootstrap_in_mode(thread: threading.Thread) -> None:
        torch._C._push_on_torch_function_stack(mode)
        try:
            bootstrap(thread)
        finally:
            while torch._C._len_torch_function_stack():
                torch._C._pop_torch_function_stack()

    journal.set(threading.Thread, "_bootstrap_inner", bootstrap_in_mode)

    staying = functools.partial(_staying_in, mode)
    routes.wrap(journal, torch.autograd.graph, "_engine_run_backward", None, staying)
    routes.wrap(
        journal, torch.library.Library, "impl", None, functools.partial(_with_kernels_in, mode)
    )
    torchscript.install(target, journal)

    # These consult no mode.
    routes.wrap(journal, torch.nested, "nested_tensor", None, _translating_device)
    new_storage = _translating_device(torch.UntypedStorage.__new__)
    journal.set(torch.UntypedStorage, "__new__", staticmethod(new_storage))
    journal.on_undo(_core.restore_generator_class, torch.Generator)
    _core.patch_generator_class(torch.Generator, torch.device)
