"""cuda-morph's names for uncuda, so that its users switch without edits."""

import atexit as _atexit
import os as _os
import sys as _sys

from uncuda import (
    Backend,
    __version__,
    activate,
    deactivate,
    detect_backends,
    get_all_patch_stats,
    get_patch_stats,
    has_cuda,
    has_mlu,
    has_npu,
    has_rocm,
    has_xpu,
    is_activated,
    preferred_backend,
    reset_patch_stats,
    set_log_level,
    translate_device_string,
)
from uncuda._activation import switch as _switch
from uncuda._base import log, settings

from .exceptions import (
    ActivationError,
    AscendCompatError,
    BackendNotFoundError,
    CompatibilityError,
    CudaMorphError,
    PatchError,
    PortError,
    SecurityError,
    ValidationError,
)

__all__ = [
    "ActivationError",
    "AscendCompatError",
    "Backend",
    "BackendNotFoundError",
    "CompatibilityError",
    "CudaMorphError",
    "PatchError",
    "PortError",
    "SecurityError",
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


def _imported_by_main() -> bool:
    frame = _sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("importlib"):
        frame = frame.f_back
    return frame.f_globals.get("__name__") == "__main__"


def _warn_if_never_activated(process: int) -> None:
    intended = settings.INHERITED in _os.environ or settings.switch("NO_PATCH")
    if _os.getpid() == process and not intended and not _switch.was_ever_activated():
        log.warn_once(
            "ascend_compat was imported but never activated, so nothing was translated; "
            "call ascend_compat.activate(), or start the program with `uncuda run`"
        )


if _imported_by_main():
    _atexit.register(_warn_if_never_activated, _os.getpid())
