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
from uncuda._base import settings
from uncuda._base.platform import system
from uncuda._tables.packages import SUPPLIED

if TYPE_CHECKING:
    from uncuda._backends.target import Target
    from uncuda._base.journal import Journal

#: The integration of each library.
_INTEGRATIONS = {
    "torch.distributed": "distributed",
    "torch.utils.cpp_extension": "cpp_extension",
    "torch._dynamo": "inductor",
    "torch.utils._triton": "triton.detection",
    "transformers": "transformers",
    "kernels": "hub_kernels",
    "deepspeed": "deepspeed",
    "bitsandbytes": "bitsandbytes",
    "cupy": "cupy",
    "numba.cuda": "numba",
    "pynvml": "pynvml",
    "triton": "triton.launching" if system.IS_POSIX else "triton_refusal",
    "vllm": "vllm.platform",
}


def _apply(module: str, target: Target, journal: Journal) -> None:
    importlib.import_module(f".{module}", __package__).install(target, journal)


def install(target: Target, journal: Journal) -> None:
    for library, module in _INTEGRATIONS.items():
        journal.before_import(library, functools.partial(_apply, module, target, journal))


def offer_packages(target: Target, journal: Journal) -> None:
    def make_finder(hook: ImportHook, package: str) -> object:
        from .supplying.finders import Finder

        return Finder(hook, package, target.record.answers_to_cuda, journal)

    for supplied in SUPPLIED.values():
        # A bad value is refused here, rather than inside the program.
        settings.switch(supplied.switch)
    offer = PackageOffer(SUPPLIED, make_finder)
    journal.on_undo(offer.remove)
    for package in SUPPLIED.keys() & sys.modules.keys():
        offer.finder(package)
