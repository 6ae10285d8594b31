"""Lets a pickle, such as a checkpoint, name a class by the module that release 0.1.0 had it in."""

from __future__ import annotations

from importlib.machinery import ModuleSpec
from typing import Any

from _uncuda_hooks import AliasLoader, ImportHook

# What a program can get hold of was in these modules and packages.
_PRESENT_NAMES = {
    "_backends.records": "_tables.backends",
    "_check": "_source.check",
    "_cuda_api": "_torch.cuda",
    "_log": "_base.log",
    "_stats": "_base.stats",
}


class FormerNames(ImportHook):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        for former, present in _PRESENT_NAMES.items() if name.startswith("uncuda._") else ():
            if f"{name}.".startswith(f"uncuda.{former}."):
                loader: Any = AliasLoader(name.replace(former, present, 1))
                return ModuleSpec(name, loader)
        return None
