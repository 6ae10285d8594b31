"""Lets a pickle, such as a checkpoint, name a class by the module that release 0.1.0 had it in."""

from __future__ import annotations

from importlib.machinery import ModuleSpec
from typing import Any

from _uncuda_hooks import AliasLoader, ImportHook

# The modules whose classes a program can hold, and their packages.
_PRESENT_NAMES = {
    "uncuda._backends.records": "uncuda._tables.backends",
    "uncuda._check": "uncuda._source.check",
    "uncuda._check.report": "uncuda._source.check.report",
    "uncuda._cuda_api": "uncuda._torch.cuda",
    "uncuda._cuda_api.devices": "uncuda._torch.cuda.devices",
    "uncuda._cuda_api.graphs": "uncuda._torch.cuda.graphs",
    "uncuda._cuda_api.streams": "uncuda._torch.cuda.streams",
}


class FormerNames(ImportHook):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        present = _PRESENT_NAMES.get(name)
        return None if present is None else ModuleSpec(name, AliasLoader(present))  # type: ignore[arg-type]
