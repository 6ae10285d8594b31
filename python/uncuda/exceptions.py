"""The errors that uncuda raises."""

__all__ = [
    "ActivationError",
    "BackendNotFoundError",
    "BuildError",
    "CompatibilityError",
    "PatchError",
    "PortError",
    "SecurityError",
    "UncudaError",
    "UnsupportedError",
    "ValidationError",
]


class UncudaError(Exception):
    """The base of all of uncuda's errors."""


class ActivationError(UncudaError):
    """Activation cannot start: torch does not import, or other options are in force."""


class BackendNotFoundError(UncudaError):
    """The back end that was asked for is not on this machine."""


class BuildError(UncudaError):
    """The virtual GPU cannot be compiled or loaded."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        #: The compiler's command and output, if it ran.
        self.log = log


class PatchError(UncudaError):
    """A step of activation failed. Everything done before it has been undone."""


class CompatibilityError(UncudaError):
    """This torch, or a feature that the program uses, is not supported."""


class UnsupportedError(CompatibilityError, NotImplementedError):
    """The program used a CUDA feature that the back end does not have."""


class PortError(UncudaError):
    """Source code cannot be rewritten."""


class ValidationError(UncudaError, ValueError):
    """An option, argument or environment variable has a bad value."""


class SecurityError(UncudaError):
    """Code would be loaded from a place that other users can write to."""
