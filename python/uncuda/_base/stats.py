"""How often each CUDA call was translated in this process."""

from uncuda import _core


def get_all_patch_stats() -> dict[str, int]:
    """Return calls by name, such as `cuda.is_available`, including names never called."""
    return _core.read_counters()


def get_patch_stats() -> dict[str, int]:
    """Return calls by name, for the names that were called."""
    return {name: calls for name, calls in _core.read_counters().items() if calls}


def reset_patch_stats() -> None:
    _core.reset_counters()
