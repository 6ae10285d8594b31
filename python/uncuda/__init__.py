"""Run PyTorch programs written for NVIDIA GPUs on the hardware that is there.

Importing this package neither imports nor changes torch; `activate()` does.
"""

from typing import TYPE_CHECKING, Any

from . import _settings
from ._activation import activate, deactivate, is_activated, translate_device_string
from ._backends.detection import (
    detect_backends,
    has_cuda,
    has_mlu,
    has_npu,
    has_rocm,
    has_xpu,
    preferred_backend,
)
from ._backends.records import Backend
from ._log import set_log_level
from ._stats import get_all_patch_stats, get_patch_stats, reset_patch_stats
from ._version import __version__
from .exceptions import (
    ActivationError,
    BackendNotFoundError,
    CompatibilityError,
    PatchError,
    PortError,
    SecurityError,
    UncudaError,
    ValidationError,
)

if TYPE_CHECKING:
    from ._doctor.api import (
        collect_fingerprint,
        compare_vramcards,
        create_vramcard,
        estimate_oom_risk,
        load_vramcard,
        run_doctor,
        save_vramcard,
        validate_vramcard,
    )

__all__ = [
    "ActivationError",
    "Backend",
    "BackendNotFoundError",
    "CompatibilityError",
    "PatchError",
    "PortError",
    "SecurityError",
    "UncudaError",
    "ValidationError",
    "__version__",
    "activate",
    "collect_fingerprint",
    "compare_vramcards",
    "create_vramcard",
    "deactivate",
    "detect_backends",
    "estimate_oom_risk",
    "get_all_patch_stats",
    "get_patch_stats",
    "has_cuda",
    "has_mlu",
    "has_npu",
    "has_rocm",
    "has_xpu",
    "is_activated",
    "load_vramcard",
    "preferred_backend",
    "reset_patch_stats",
    "run_doctor",
    "save_vramcard",
    "set_log_level",
    "translate_device_string",
    "validate_vramcard",
]


def __getattr__(name: str) -> Any:
    """The doctor loads on first use, so that programs under `run` do not pay for it."""
    if name not in __all__:
        raise AttributeError(f"module 'uncuda' has no attribute {name!r}")
    from ._doctor import api

    return getattr(api, name)


if _settings.auto_activation_wanted():
    activate()
