"""Applies the table to `torch.cuda`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import torch

from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._tables.cuda_names import HOMES, TABLE, Entry, Kind
from uncuda._tables.private_cuda_names import PRIVATE_HELPERS

from ..redirect import routes
from . import monitor, signatures
from .devices import Devices
from .graphs import Graphs
from .memory import Memory
from .random import Random
from .streams import Streams
from .tools import Tools


def _calling_with_translated_devices(target: Target, twin: Callable[..., Any]) -> Any:
    def translate(value: Any) -> Any:
        return value.idx if type(value) is torch.cuda.device else target.translate(value)

    def call(*args: Any, **kwargs: Any) -> Any:
        kwargs = {name: translate(value) for name, value in kwargs.items()}
        return twin(*map(translate, args), **kwargs)

    return call


def _refusal(target: Target, name: str, advice: str, like: Any = None) -> Any:
    def refuse(*args: Any, **kwargs: Any) -> None:
        raise target.unsupported(f"torch.cuda.{name}", advice)

    return type(like.__name__, (), {"__new__": refuse}) if isinstance(like, type) else refuse


def _in_place_of_context_class(original: Any, replacement: Callable[..., Any]) -> Any:
    """Dynamo compares every method that it traces with the class's `_recreate_cm`."""

    def enter(*args: Any, **kwargs: Any) -> Any:
        return replacement(*args, **kwargs)

    vars(enter).update(_recreate_cm=original._recreate_cm, __wrapped__=original)
    return enter


def _call_at_once(function: Callable[[], Any], **kwargs: Any) -> None:
    """torch would queue it until CUDA starts, which is never."""
    function()


class _Installer:
    def __init__(self, target: Target, journal: Journal) -> None:
        self.target = target
        self.journal = journal
        self.devices = devices = Devices(target)
        self.random = Random(target, devices)
        self.emulations = (
            devices,
            Memory(target, devices),
            self.random,
            Streams(target),
            Graphs(),
            Tools(target),
        )

    def implementation(self, name: str, entry: Entry, current: Any) -> Any:
        if entry.kind is Kind.NO_OP:
            return routes.returning(entry.result)
        if (twin := self.twin(name, entry)) is not None:
            twin = self.conformed(name, current, twin)
            if isinstance(twin, type) or name.startswith("nvtx."):
                return twin
            if entry.vendor_only:
                twin = monitor.in_cudas_units(self.target, name, twin)
            return _calling_with_translated_devices(self.target, twin)
        if entry.kind is not Kind.UNSUPPORTED and not entry.vendor_only:
            for emulation in self.emulations:
                if (found := getattr(emulation, name.rpartition(".")[2], None)) is not None:
                    return self.conformed(name, current, found)
        return _refusal(self.target, name, entry.note, current)

    def twin(self, name: str, entry: Entry) -> Any:
        target = self.target
        if entry.kind is not Kind.ROUTED or not target.record.mirrors_cuda:
            return None
        is_whole = entry.together_with is None or target.twin(entry.together_with) is not None
        return target.twin(name) if is_whole else None

    def conformed(self, name: str, cuda: Any, ours: Any) -> Any:
        if isinstance(cuda, type) and isinstance(ours, type):
            return signatures.conform_class(self.target, self.journal, name, cuda, ours)
        if isinstance(cuda, FunctionType):
            return signatures.conform_function(self.target, name, routes.copy_of(cuda), ours)
        return ours

    def apply(self, owner: ModuleType, name: str, entry: Entry) -> None:
        attribute = name.rpartition(".")[2]
        current = vars(owner)[attribute]
        if isinstance(current, ModuleType):
            for member in _own_members(current):
                is_exported = name in HOMES and member in TABLE
                if not is_exported and f"{name}.{member}" not in TABLE:
                    self.apply(current, f"{name}.{member}", entry)
            return
        replacement = self.implementation(name, entry, current)
        if callable(current) and not isinstance(current, type):
            routes.replace(
                self.journal,
                owner,
                attribute,
                f"cuda.{name}",
                replacement,
                by_view=entry.by_view,
                query=entry.query,
            )
            return
        if hasattr(current, "_recreate_cm"):
            replacement = _in_place_of_context_class(current, replacement)
        self.journal.set(owner, attribute, replacement)
        home = sys.modules.get(getattr(current, "__module__", ""))
        if home is not None and vars(home).get(attribute) is current:
            self.journal.set(home, attribute, replacement)

    def apply_private(self) -> None:
        """Private names that public classes are built on, or that programs commonly call."""
        cuda, target, devices, random = torch.cuda, self.target, self.devices, self.random
        compiler = _refusal(target, "_compile_kernel", PRIVATE_HELPERS["_compile_kernel"].note)
        for owner, attribute, replacement in (
            (cuda, "_exchange_device", devices.exchange),
            (cuda, "_maybe_exchange_device", devices.exchange),
            (cuda._utils, "_get_device_index", devices.index_of),
            (cuda.device_of, "__init__", devices.select_device_of),
            (cuda, "_sleep", routes.returning(None)),
            (cuda, "_lazy_call", target.twin("_lazy_call") or _call_at_once),
            (cuda, "_get_rng_state_offset", random.get_offset),
            (cuda, "_set_rng_state_offset", random.set_offset),
            (cuda, "_compile_kernel", compiler),
        ):
            name = "device_of" if attribute == "__init__" else attribute
            routes.replace(self.journal, owner, attribute, f"cuda.{name}", replacement)
        routes.replace(
            self.journal, cuda, "_lazy_init", "cuda._lazy_init", devices.init, by_view=True
        )
        compiled = routes.returning(True)
        routes.replace(self.journal, cuda, "_is_compiled", "", compiled, by_view=True, query=True)
        # Libraries make such functions when they are imported, and may never call them.
        refusal = _refusal(target, "jiterator", TABLE["jiterator"].note)
        jitted = cuda.jiterator._JittedFunction
        routes.replace(self.journal, jitted, "__call__", "cuda.jiterator", refusal)


def _own_members(module: ModuleType) -> list[str]:
    return [
        name
        for name, value in vars(module).items()
        if not name.startswith("_")
        and isinstance(value, FunctionType | type)
        and value.__module__ == module.__name__
    ]


def install(target: Target, journal: Journal) -> None:
    installer = _Installer(target, journal)
    for name, entry in TABLE.items():
        submodule, _, attribute = name.rpartition(".")
        owner = getattr(torch.cuda, submodule) if submodule else torch.cuda
        # Older releases of torch lack some of the names.
        if not entry.kept and attribute in vars(owner):
            installer.apply(owner, name, entry)
    installer.apply_private()
