"""Another name for the native module behind `uncuda.tasks`."""

import uncuda.tasks as _tasks  # noqa: F401  # It says so if this system lacks them.
from uncuda._tasks import *  # noqa: F403
from uncuda._tasks import _ChipWorker as _ChipWorker
