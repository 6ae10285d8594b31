"""What differs between operating systems. `posix` and `windows` offer the same names."""

import sys

from uncuda.exceptions import UnsupportedError

if sys.platform == "win32":
    from . import windows as system
else:
    from . import posix as system

__all__ = ["require_posix", "system", "why_unavailable"]


def why_unavailable(feature: str) -> str | None:
    """For a feature that needs the virtual GPU, or anything else that only Linux and macOS have."""
    if system.IS_POSIX:
        return None
    return (
        f"{feature} does not run on Windows itself. Install uncuda in WSL, Windows's own Linux, "
        "and use it there; `wsl --install` sets that up"
    )


def require_posix(feature: str) -> None:
    if reason := why_unavailable(feature):
        raise UnsupportedError(reason)
