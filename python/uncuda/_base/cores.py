"""How much can run at once."""

import os
import sys


def usable_cores() -> int:
    """Those that this process may run on, which a container or a scheduler can restrict."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
