"""Run PyTorch programs written for NVIDIA GPUs on the hardware that is there.

Importing this package neither imports nor changes torch; `activate()` does.
"""

from typing import TYPE_CHECKING, Any

from ._base import log as _log
from ._base import missing_parts as _missing_parts
from ._base import settings as _settings
from ._base.former_names import FormerNames as _FormerNames
from ._base.version import __version__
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
    from ._base.log import set_log_level
    from ._base.stats import get_all_patch_stats, get_patch_stats, reset_patch_stats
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
    from ._tables.backends import Backend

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

# Each loads on first use, so that `uncuda run` and its programs pay for no more than they need.
_HOMES = {
    "_activation.switch": "activate deactivate translate_device_string",
    "_backends.detection": "detect_backends preferred_backend has_cuda "
    "has_mlu has_npu has_rocm has_xpu",
    "_backends.session": "is_activated",
    "_base.log": "set_log_level",
    "_base.stats": "get_all_patch_stats get_patch_stats reset_patch_stats",
    "_doctor.api": "collect_fingerprint compare_vramcards create_vramcard estimate_oom_risk "
    "load_vramcard run_doctor save_vramcard validate_vramcard",
    "_tables.backends": "Backend",
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            globals()[name] = getattr(__import__(f"uncuda.{home}", fromlist=[name]), name)
            return globals()[name]
    if name in _missing_parts.MODULES:
        return _missing_parts.load(name)
    raise AttributeError(f"module 'uncuda' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_FormerNames()
if not _settings.is_our_command():
    # Now, so that what the program sets on the logger stays.
    _log.logger()
    if _settings.auto_activation_wanted():
        __getattr__("activate")()
