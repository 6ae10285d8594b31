"""Chooses gloo's network interface.

NCCL finds one that reaches other hosts. Gloo takes the address of the host's name, which is often
a loopback address, and then the ranks of other hosts cannot connect.
"""

from __future__ import annotations

import contextlib
import os
import socket
from urllib.parse import urlsplit

from uncuda._base.platform import system

GLOO_VARIABLE = "GLOO_SOCKET_IFNAME"


def _own_address_towards(host: str) -> str | None:
    """Connecting a datagram socket only looks up the route; nothing is sent."""
    with contextlib.suppress(OSError, UnicodeError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((host, 9))
        return str(probe.getsockname()[0])
    return None


def matches(name: str, nccl_filter: str) -> bool:
    """NCCL_SOCKET_IFNAME lists prefixes; a leading ^ excludes them, and = makes them exact."""
    listed = nccl_filter.removeprefix("^")
    entries = tuple(filter(None, listed.removeprefix("=").split(",")))
    is_listed = name in entries if listed.startswith("=") else name.startswith(entries)
    return not entries or is_listed != nccl_filter.startswith("^")


def choose(init_method: str | None) -> str | None:
    """None leaves the choice to gloo."""
    if GLOO_VARIABLE in os.environ or not (addresses := system.interface_addresses()):
        return None
    url = urlsplit(init_method or "")
    master = url.hostname if url.scheme == "tcp" else os.environ.get("MASTER_ADDR")
    own = _own_address_towards(master) if master else None
    wanted = os.environ.get("NCCL_SOCKET_IFNAME", "")
    outward = {
        name: address
        for name, address in addresses.items()
        if matches(name, wanted) and not address.startswith("127.")
    }
    if routed := next((name for name in outward if outward[name] == own), None):
        return routed
    ranks = os.environ.get("WORLD_SIZE")
    if wanted or os.environ.get("LOCAL_WORLD_SIZE", ranks) != ranks:
        return min(outward, key=lambda name: name.startswith("docker"), default=None)
    return None
