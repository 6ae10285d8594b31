"""Runs on the device the kernels that a program registers for CUDA's dispatch keys.

Each keeps its registration, and gets a twin under the device's key. Code that is shown the real
device gets none: its kernels for CUDA are meant for NVIDIA's GPUs alone.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Any

import torch
from torch._library import custom_ops

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend

from ..redirect import routes, views
from . import dispatcher
from .dispatcher import Kernel

# Registrations pass through these on their way from whoever asked for them.
_GO_BETWEENS = ("torch.library", "torch._library.", "uncuda.", "functools")
#: The ways to remove the twins, by operator and key.
_removers: dict[tuple[str, str], Callable[[], None]] = {}


def has_twin(name: str) -> bool:
    """Whether the operator, on the device, runs a kernel that was registered for CUDA."""
    return (name, "PrivateUse1") in _removers


def _registrant() -> str:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_GO_BETWEENS):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__", "")) if frame else ""


def _knows_the_device(module: str, target: Target) -> bool:
    """For when the views cannot be asked: before they are set, or if nobody is shown CUDA."""
    record = target.record
    truth = (*views._ALWAYS_TRUTH, *record.native_libraries, record.adapter)
    return module.partition(".")[0] in truth


def _entered_once(name: str, key: str, kernel: Kernel, with_keyset: bool) -> Kernel:
    """An autocast rule calls its operator again, having turned off only CUDA's autocast."""
    state = threading.local()

    def rule(*args: Any, **kwargs: Any) -> Any:
        if getattr(state, "inside", False):
            keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
            with torch._C._ExcludeDispatchKeyGuard(keys):
                return dispatcher.operator_named(name)(*args[with_keyset:], **kwargs)
        state.inside = True
        try:
            return kernel(*args, **kwargs)
        finally:
            state.inside = False

    return rule


class _Twins:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._key = dispatcher.device_key(target)

    def key_for(self, key: str) -> str | None:
        """The device's counterpart of one of CUDA's keys."""
        twin = key.removesuffix("CUDA") + self._key
        return (
            twin
            if key.endswith("CUDA") and torch._C._parse_dispatch_key(twin) is not None
            else None
        )

    def is_for(self, module: str) -> bool:
        if self._target.reports_cuda:
            return _core.module_sees_cuda(module)
        return not _knows_the_device(module, self._target)

    def _gives_way(self, name: str, key: str) -> bool:
        """A kernel that was written for the device wins. Those of `sim` only stand for CUDA's."""
        if self._target.record.backend is Backend.SIM and name.startswith("aten::"):
            return False
        # There, a twin would take the host's own tensors too.
        general = dispatcher.COMPOSITE_KEYS if key == "CPU" else ()
        return dispatcher.has_kernel(name, key, *general)

    def _say_given_way(self, name: str) -> None:
        if self._target.is_host or name.startswith("aten::"):
            log.warn_once(
                "a kernel was registered for CUDA, for an operator that has one for "
                f"{self._target.device_type}; the one for {self._target.device_type} runs"
            )

    def add(self, name: str, key: str, kernel: Kernel, with_keyset: bool) -> Callable[[], object]:
        """Returns the way to remove it."""
        self.remove(name, key)
        if self._gives_way(name, key):
            self._say_given_way(name)
            return lambda: None
        if key.startswith("Autocast") and kernel is not torch.library.fallthrough_kernel:
            kernel = _entered_once(name, key, kernel, with_keyset)
        remove = dispatcher.register(name.partition("::")[0], [(name, key, kernel)], with_keyset)
        _removers[name, key] = remove
        # A custom operator without tensors looks its kernel up by the real name of the device.
        custom = custom_ops.OPDEFS.get(name)
        if custom and key == self._key and dispatcher.has_kernel(name, "BackendSelect"):
            custom._backend_fns.setdefault(self._target.device_type, kernel)
        return lambda: _removers.get((name, key)) is remove and self.remove(name, key)

    def remove(self, name: str, key: str) -> bool:
        remove = _removers.pop((name, key), None)
        if remove:
            remove()
        return remove is not None

    def make_room(self, name: str, key: str) -> None:
        if self.remove(name, key):
            self._say_given_way(name)

    def remove_all(self) -> None:
        for name, key in list(_removers):
            self.remove(name, key)


def _with_twins(twins: _Twins, original: Kernel) -> Kernel:
    def impl(library: Any, op_name: Any, fn: Kernel, dispatch_key: str = "", **options: Any) -> Any:
        key = dispatch_key or library.dispatch_key
        name = op_name.name() if isinstance(op_name, torch._ops.OpOverload) else str(op_name)
        name = f"{library.ns}::{name.rpartition('::')[2]}"
        twins.make_room(name, key)
        result = original(library, op_name, fn, dispatch_key, **options)
        if (twin := twins.key_for(key)) and twins.is_for(_registrant()):
            remove = twins.add(name, twin, fn, options.get("with_keyset", False))
            library._registration_handles.append(SimpleNamespace(destroy=remove))
        return result

    return impl


def registrant_of(name: str, key: str) -> str:
    """The module, or failing that the namespace, which is usually the package's name."""
    if custom := custom_ops.OPDEFS.get(name):
        return str(custom._init_fn.__module__)
    place = torch._C._dispatch_dump(name).partition(f"\n{key}: registered at ")[2]
    in_torch = place.startswith(os.path.dirname(torch.__file__) + os.sep)
    for_another = place.startswith(torch.library.__file__)
    return "torch" if in_torch and not for_another else name.partition("::")[0]


def _calling_by_key(name: str, key: str) -> Kernel:
    cuda_key = getattr(torch._C.DispatchKey, key)
    return lambda *args, **kwargs: dispatcher.operator_named(name)._op_dk(cuda_key, *args, **kwargs)


def _add_earlier(twins: _Twins, target: Target) -> None:
    for entry in [entry for entry in torch.library._impls if entry.endswith("CUDA")]:
        namespace, operator, key = entry.split("/")
        name, twin = f"{namespace}::{operator}", twins.key_for(key)
        if twin and not _knows_the_device(registrant_of(name, key), target):
            twins.add(name, twin, _calling_by_key(name, key), False)


def _finding_twins(twins: _Twins, original: Kernel) -> Kernel:
    """A kernel may hand the cases that it does not want to the one that it replaces."""

    def get_kernel(op: Any, dispatch_key: Any) -> Any:
        twin = twins.key_for(getattr(dispatch_key, "name", dispatch_key))
        return original(op, twin if twin and twins.is_for(_registrant()) else dispatch_key)

    return get_kernel


def install(target: Target, journal: Journal) -> None:
    twins = _Twins(target)
    journal.on_undo(twins.remove_all)
    _add_earlier(twins, target)
    routes.wrap(journal, torch.library.Library, "impl", None, partial(_with_twins, twins))
    key_for_device = torch._C._dispatch_key_for_device
    # The redirect would answer with the device's key, whoever asks.
    journal.set(
        torch._C,
        "_dispatch_key_for_device",
        lambda device_type: "CUDA" if device_type == "cuda" else key_for_device(device_type),
    )

    def translating(cast: Kernel) -> Kernel:
        return lambda value, device_type, dtype: cast(value, target.translate(device_type), dtype)

    routes.wrap(journal, custom_ops, "_cast", None, translating)
    if hasattr(torch.library, "get_kernel"):
        routes.wrap(journal, torch.library, "get_kernel", None, partial(_finding_twins, twins))
