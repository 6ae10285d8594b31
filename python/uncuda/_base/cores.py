"""How much can run at once."""

from .platform import system


def usable_cores() -> int:
    """Those that this process may run on, which a container or a scheduler can restrict."""
    return system.usable_cores()
