"""The releases of the patched libraries that have been tested, as major.minor."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

from uncuda._base import log

if TYPE_CHECKING:
    from uncuda._base.journal import Journal

TESTED = {
    "transformers": ("5.27",),
    "deepspeed": ("0.20",),
    "triton": ("3.4", "3.5", "3.6", "3.7", "3.8", "3.9"),
    "vllm": ("0.30",),
}


def warning_for(library: str, version: str) -> str | None:
    if ".".join(version.split(".")[:2]) in TESTED[library]:
        return None
    return f"{library} {version} is untested with uncuda (tested: {', '.join(TESTED[library])})"


def warn_if_untested(library: str, journal: Journal) -> None:
    """Once for a job: on its first rank, and not again in that one's children."""

    def check() -> None:
        version = getattr(sys.modules[library], "__version__", "of an unknown version")
        marker = f"_UNCUDA_WARNED_{library}"
        is_first = marker not in os.environ and os.environ.get("RANK", "0") == "0"
        if is_first and (text := warning_for(library, str(version))):
            journal.set_variable(marker, "1")
            log.warn_once(text)

    journal.when_imported(library, check)
