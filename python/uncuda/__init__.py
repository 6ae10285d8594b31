"""Run PyTorch programs written for NVIDIA GPUs on the hardware that is there.

Importing this package neither imports nor changes torch; `activate()` does.
"""

from typing import TYPE_CHECKING, Any

from ._activation.switch import activate, deactivate, translate_device_string
from ._backends.detection import (
    detect_backends,
    has_cuda,
    has_mlu,
    has_npu,
    has_rocm,
    has_xpu,
    preferred_backend,
)
from ._backends.session import is_activated
from ._base import settings as _settings
from ._base.former_names import FormerNames as _FormerNames
from ._base.log import set_log_level
from ._base.stats import get_all_patch_stats, get_patch_stats, reset_patch_stats
from ._base.version import __version__
from ._tables.backends import Backend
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


_FormerNames()
if _settings.auto_activation_wanted():
    activate()
