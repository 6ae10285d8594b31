"""On Windows, Triton's kernels run only if Triton itself can run them."""

from __future__ import annotations

import sys
from typing import Any

from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._base.platform import require_posix

from .triton import detection


def install(target: Target, journal: Journal) -> None:
    def run(*args: Any, **kwargs: Any) -> None:
        require_posix("uncuda's compiler for Triton's kernels")

    def refuse() -> None:
        journal.set(sys.modules["triton.runtime.jit"].JITFunction, "run", run)

    # Under TRITON_INTERPRET=1 kernels are of another class, which stays as it is.
    if not detection.has_compiler(target):
        journal.when_imported("triton", refuse)
