"""`has_triton()`, which libraries ask before they define or launch their kernels.

It is true on the virtual GPU, so that a program takes the path that it takes on a card. On other
back ends without a compiler it stays false, since a library's fallback uses the device.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from importlib import metadata, util
from pathlib import Path

from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend
from uncuda._torch.redirect import routes


def has_compiler(target: Target) -> bool:
    """Must be known before Triton is imported. A vendor's Triton adds a back end to the two."""
    names = {plugin.name for plugin in metadata.entry_points(group="triton.backends")}
    for folder in getattr(util.find_spec("triton"), "submodule_search_locations", None) or ():
        names.update(path.parent.name for path in Path(folder).glob("backends/*/driver.py"))
    if target.is_host:
        return "cpu" in names
    return target.record.backend is not Backend.SIM and bool(names - {"nvidia", "amd", "cpu"})


def _patch(journal: Journal) -> None:
    module = sys.modules["torch.utils._triton"]

    def with_interpreter(original: Callable[[], bool]) -> Callable[[], bool]:
        def has_triton() -> bool:
            # torch's test helpers see CUDA too, but ask whether Inductor can generate Triton.
            caller = sys._getframe(2).f_globals.get("__name__", "")
            return original() if caller.startswith("torch.testing") else module.has_triton_package()

        return has_triton

    cached = module.has_triton
    routes.wrap(journal, module, "has_triton", None, with_interpreter, by_view=True, query=True)
    journal.set(module.has_triton, "cache_clear", cached.cache_clear)


def _ask_for_a_compiler(target: Target, journal: Journal) -> None:
    """torch_npu's version says yes to any Triton, and Dynamo would trace interpreted kernels."""
    module = sys.modules["torch.utils._triton"]
    vendors = module.has_triton

    @functools.cache
    def has_triton(**options: bool) -> bool:
        return has_compiler(target) and vendors(**options)

    journal.set(module, "has_triton", has_triton)


def install(target: Target, journal: Journal) -> None:
    if target.record.backend is Backend.SIM:
        journal.when_imported("torch.utils._triton", lambda: _patch(journal))
    elif target.record.backend is Backend.NPU:
        journal.when_imported("torch.utils._triton", lambda: _ask_for_a_compiler(target, journal))
