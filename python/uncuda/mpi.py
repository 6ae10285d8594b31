"""Which MPI library is in use, and whether it takes buffers in a GPU's memory.

The names are those of Heat's configuration. Each value is computed on first access, in a child
process where needed: this process neither imports torch nor initialises MPI.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

from ._backends import installed
from ._base import settings
from .exceptions import ValidationError

__all__ = [
    "CUDA_AWARE_MPI",
    "CUDA_IS_ACTUALLY_ROCM",
    "GPU_AWARE_MPI",
    "PLATFORM",
    "ROCM_AWARE_MPI",
    "TORCH_CUDA_IS_AVAILABLE",
    "TORCH_VERSION",
    "MPILibrary",
    "MPILibraryInfo",
    "mpi_library",
]


class MPILibrary(enum.Enum):
    OpenMPI = "ompi"
    IntelMPI = "impi"
    MVAPICH = "mvapich"
    MPICH = "mpich"
    CrayMPI = "craympi"
    ParaStationMPI = "psmpi"
    Other = "other"


@dataclasses.dataclass
class MPILibraryInfo:
    name: MPILibrary
    version: str


#: `Other` and "unknown" if there is no MPI.
mpi_library: MPILibraryInfo
#: False also when the library cannot say.
CUDA_AWARE_MPI: bool
ROCM_AWARE_MPI: bool
#: Whether a GPU is usable and MPI is aware of its kind.
GPU_AWARE_MPI: bool
PLATFORM: str
#: None without torch.
TORCH_VERSION: str | None
#: What torch says without uncuda.
TORCH_CUDA_IS_AVAILABLE: bool
CUDA_IS_ACTUALLY_ROCM: bool


@functools.cache
def _examined() -> dict[str, Any]:
    from . import _probe

    summary = _probe.examine_mpi(installed.context(), installed.time_limit())
    if reason := summary.get("unexamined"):
        warnings.warn(f"These are the answers for no MPI: {reason}.", stacklevel=4)
    for finding in summary["findings"]:
        if finding["code"] == "mpi-bad-override":
            raise ValidationError(finding["message"])
    return summary


def _is_aware(api: str) -> bool:
    return bool(_examined()["awareness"][api]["answer"] == "yes")


def _serves_a_gpu() -> bool:
    for finding in _examined()["findings"]:
        if finding["code"] == "mpi-not-gpu-aware":
            warnings.warn(f"{finding['message']} {finding['fix']}", stacklevel=3)
    return bool(_examined()["serves_a_gpu"])


def _platform() -> str:
    import platform

    return platform.platform()


def _torch(fact: str) -> Any:
    return installed.context()["packages"].get("torch", {}).get(fact)


def _torch_cuda_is_available() -> bool:
    import subprocess

    if not (_torch("cuda") or _torch("hip")):
        return False
    unactivated = {
        name: value
        for name, value in os.environ.items()
        if name != settings.INHERITED and not name.endswith("_AUTO_ACTIVATE")
    }
    source = (
        "import sys; sys.path[:] = sys.argv[1:]; import torch; "
        "sys.exit(not torch.cuda.is_available())"
    )
    try:
        asked = subprocess.run(
            [sys.executable, "-c", source, *sys.path],
            env=unactivated,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            # Importing torch from a network file system can take a minute.
            timeout=6 * installed.time_limit(),
        )
    except subprocess.TimeoutExpired:
        return False
    return asked.returncode == 0


_COMPUTED: dict[str, Callable[[], object]] = {
    "mpi_library": lambda: MPILibraryInfo(MPILibrary(_examined()["name"]), _examined()["version"]),
    "CUDA_AWARE_MPI": lambda: _is_aware("cuda"),
    "ROCM_AWARE_MPI": lambda: _is_aware("rocm"),
    "GPU_AWARE_MPI": _serves_a_gpu,
    "PLATFORM": _platform,
    "TORCH_VERSION": lambda: _torch("version"),
    "TORCH_CUDA_IS_AVAILABLE": _torch_cuda_is_available,
    "CUDA_IS_ACTUALLY_ROCM": lambda: bool(_torch("hip")),
}


def __getattr__(name: str) -> object:
    if name not in _COMPUTED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, _COMPUTED[name]())


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
