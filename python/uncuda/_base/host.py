"""The host's memory."""

from uncuda._tables.gpus import parse_size

from . import settings
from .platform import system


def host_memory() -> int:
    return system.total_memory()


def host_memory_limit() -> int:
    """The most that one process of the virtual GPU may hold, or 0 for what the host has."""
    given = settings.variable("HOST_MEMORY")
    return parse_size(given, "UNCUDA_HOST_MEMORY") if given else 0
