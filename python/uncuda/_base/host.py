"""The host's memory."""

import os

from uncuda._tables.gpus import parse_size

from . import settings


def host_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def host_memory_limit() -> int:
    """The most that one process of the virtual GPU may hold, or 0 for what the host has."""
    given = settings.variable("HOST_MEMORY")
    return parse_size(given, "UNCUDA_HOST_MEMORY") if given else 0
