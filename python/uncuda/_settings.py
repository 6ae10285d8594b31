"""The options of an activation, and the environment variables behind them."""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

from ._backends.records import Backend, parse_backend
from .exceptions import ValidationError

# Set for the children of an activated process; `uncuda.pth` looks for it.
INHERITED = "_UNCUDA_INHERITED"
# The back end that an ancestor process has already named on stderr.
ANNOUNCED = "_UNCUDA_ANNOUNCED"

_WITH_TWINS = ("AUTO_ACTIVATE", "NO_PATCH", "LOG_LEVEL")


def variable(name: str) -> str | None:
    """Return UNCUDA_<name>, or else its cuda-morph twin. Empty counts as unset."""
    value = os.environ.get(f"UNCUDA_{name}", "").strip()
    if not value and name in _WITH_TWINS:
        value = os.environ.get(f"ASCEND_COMPAT_{name}", "").strip()
    return value or None


def parse_switch(value: bool | str, source: str) -> bool:
    word = str(value).lower()
    if word not in ("1", "yes", "true", "on", "0", "no", "false", "off"):
        raise ValidationError(f"{source} must be yes or no (or 1 or 0), not {value!r}")
    return word in ("1", "yes", "true", "on")


def switch(name: str, default: bool = False) -> bool:
    value = variable(name)
    return default if value is None else parse_switch(value, f"UNCUDA_{name}")


def auto_activation_wanted() -> bool:
    """Our own command and the import hook both import the package, and activate later."""
    startup = sys.modules.get("_uncuda_startup")
    if startup is not None and startup.importing:
        return False
    command = os.path.basename(sys.argv[0]) if sys.argv else ""
    return command not in ("uncuda", "cuda-morph", "ascend-compat") and switch("AUTO_ACTIVATE")


class Options(NamedTuple):
    backend: Backend | None
    report_cuda: bool
    quiet: bool

    @classmethod
    def resolve(
        cls,
        backend: Backend | str | None = None,
        report_cuda: bool | str | None = None,
        quiet: bool | None = None,
    ) -> Options:
        """Fill in from the environment what was not given."""
        return cls(
            parse_backend((variable("BACKEND") or "auto") if backend is None else backend),
            switch("REPORT_CUDA", True)
            if report_cuda is None
            else parse_switch(report_cuda, "report_cuda"),
            switch("QUIET") if quiet is None else quiet,
        )

    def environment(self) -> dict[str, str]:
        """The variables that make a child process activate in the same way."""
        return {
            INHERITED: "1",
            "UNCUDA_BACKEND": self.backend.value if self.backend else "auto",
            "UNCUDA_REPORT_CUDA": "yes" if self.report_cuda else "no",
            "UNCUDA_QUIET": "yes" if self.quiet else "no",
        }
