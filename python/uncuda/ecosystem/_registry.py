"""Which library has which integration. Needs no torch, and imports none of the libraries.

An integration is a module of this package with `install(target, journal)`. That runs just
before the library's own code, or at activation if the import has begun by then; so it patches
through `journal.when_imported`.
"""

from __future__ import annotations

import functools
import importlib
import os
import sys
from typing import TYPE_CHECKING, NamedTuple

from .. import _log

if TYPE_CHECKING:
    from .._backends.target import Target
    from .._journal import Journal


class Integration(NamedTuple):
    library: str
    module: str
    #: Releases, as major.minor. Empty if the library has no version of its own to check.
    tested: tuple[str, ...] = ()


INTEGRATIONS = (
    Integration("torch.distributed", "_distributed"),
    Integration("pynvml", "_pynvml"),
    Integration("triton", "_triton"),
    Integration("vllm", "_vllm"),
)


def _warn_if_untested(integration: Integration, journal: Journal) -> None:
    """Once per job: on the first rank, and not again in its children."""
    version = str(getattr(sys.modules[integration.library], "__version__", ""))
    marker = f"_UNCUDA_WARNED_{integration.library}"
    is_tested = ".".join(version.split(".")[:2]) in integration.tested
    if is_tested or marker in os.environ or os.environ.get("RANK", "0") != "0":
        return
    journal.set_variable(marker, "1")
    _log.warn_once(
        f"{integration.library} {version or 'of an unknown version'} is untested with uncuda "
        f"(tested: {', '.join(integration.tested)})"
    )


def _apply(integration: Integration, target: Target, journal: Journal) -> None:
    importlib.import_module(f".{integration.module}", __package__).install(target, journal)
    if integration.tested:
        journal.when_imported(integration.library, lambda: _warn_if_untested(integration, journal))


def install(target: Target, journal: Journal) -> None:
    for integration in INTEGRATIONS:
        apply = functools.partial(_apply, integration, target, journal)
        journal.before_import(integration.library, apply)
