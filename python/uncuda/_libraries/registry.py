"""Which library has which integration. Needs no torch, and imports none of the libraries.

An integration is a module of this package with `install(target, journal)`. That runs just
before the library's own code, or at activation if the import has begun by then; so it patches
through `journal.when_imported`.
"""

from __future__ import annotations

import functools
import importlib
import sys
from typing import TYPE_CHECKING

from _uncuda_hooks import ImportHook, PackageOffer

if TYPE_CHECKING:
    from uncuda._backends.target import Target
    from uncuda._base.journal import Journal

#: The integration of each library.
_INTEGRATIONS = {
    "torch.distributed": "distributed",
    "torch.utils.cpp_extension": "cpp_extension",
    "transformers": "transformers",
    "deepspeed": "deepspeed",
    "pynvml": "pynvml",
    "triton": "triton.launching",
    "vllm": "vllm.platform",
}


def _apply(module: str, target: Target, journal: Journal) -> None:
    importlib.import_module(f".{module}", __package__).install(target, journal)


def install(target: Target, journal: Journal) -> None:
    for library, module in _INTEGRATIONS.items():
        journal.before_import(library, functools.partial(_apply, module, target, journal))


def offer_flash_attn(target: Target, journal: Journal) -> None:
    def make_finder(hook: ImportHook) -> object:
        from .flash_attn_import import Finder

        return Finder(hook, target.record.answers_to_cuda, journal)

    offer = PackageOffer("flash_attn", make_finder)
    journal.on_undo(offer.remove)
    if "flash_attn" in sys.modules:
        offer.finder()
