"""Run PyTorch programs written for NVIDIA GPUs on the hardware that is there.

Importing this package neither imports nor changes torch; `activate()` does.
"""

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
    "deactivate",
    "detect_backends",
    "get_all_patch_stats",
    "get_patch_stats",
    "has_cuda",
    "has_mlu",
    "has_npu",
    "has_rocm",
    "has_xpu",
    "is_activated",
    "preferred_backend",
    "reset_patch_stats",
    "set_log_level",
    "translate_device_string",
]

if _settings.auto_activation_wanted():
    activate()
