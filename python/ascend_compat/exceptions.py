"""cuda-morph's names for uncuda's errors."""

from uncuda.exceptions import (
    ActivationError,
    BackendNotFoundError,
    CompatibilityError,
    PatchError,
    PortError,
    SecurityError,
    UncudaError,
    ValidationError,
)

AscendCompatError = CudaMorphError = UncudaError

__all__ = [
    "ActivationError",
    "AscendCompatError",
    "BackendNotFoundError",
    "CompatibilityError",
    "CudaMorphError",
    "PatchError",
    "PortError",
    "SecurityError",
    "ValidationError",
]
