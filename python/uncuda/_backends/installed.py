"""What the doctor needs to know of this Python. It imports none of the packages it describes."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from importlib.util import find_spec
from typing import Any

from uncuda._base import settings
from uncuda.exceptions import ValidationError

_PACKAGES = ("torch", "torch_npu", "torch_mlu", "torch_musa", "mpi4py")
_DEFAULT_TIME_LIMIT_S = 20.0


def time_limit() -> float:
    """For each probe, in seconds."""
    given = settings.variable("PROBE_TIMEOUT") or str(_DEFAULT_TIME_LIMIT_S)
    with contextlib.suppress(ValueError):
        if 0 < float(given) <= 86400:
            return float(given)
    raise ValidationError(f"UNCUDA_PROBE_TIMEOUT must be a number of seconds, not {given!r}")


def _folder_of(package: str) -> str | None:
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return None
    return os.path.dirname(spec.origin) if spec and spec.origin else None


def _recorded_version(package: str, folder: str) -> str | None:
    """From the name of its metadata folder; `importlib.metadata` takes long to import."""
    with contextlib.suppress(OSError):
        for name in sorted(os.listdir(os.path.dirname(folder))):
            if found := re.fullmatch(rf"{package}-(\d[^-]*).*\.(dist|egg)-info", name):
                return found[1]
    return None


def _constants(folder: str) -> dict[str, str]:
    """The strings that the package's generated `version.py` assigns."""
    try:
        with open(os.path.join(folder, "version.py"), encoding="utf-8", errors="replace") as file:
            text = file.read(1 << 16)
    except OSError:
        return {}
    return dict(re.findall(r"""^(\w+)(?::[^=\n]*)? *= *['"]([^'"\n]*)['"]""", text, re.MULTILINE))


def _describe(package: str, folder: str) -> dict[str, Any]:
    constants = _constants(folder)
    version = constants.get("__version__") or _recorded_version(package, folder)
    builds = ("cuda", "hip", "xpu") if package == "torch" else ()
    return {"version": version, "folder": folder, **{name: constants.get(name) for name in builds}}


def context() -> dict[str, Any]:
    """The `Context` of src/probe/parts.h."""
    folders = {package: _folder_of(package) for package in _PACKAGES}
    return {
        "python": {
            "version": sys.version.split()[0],
            "executable": sys.executable,
            "site_packages": [folder for folder in sys.path if os.path.isdir(folder)],
        },
        "packages": {name: _describe(name, folder) for name, folder in folders.items() if folder},
    }
