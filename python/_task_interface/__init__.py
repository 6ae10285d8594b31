"""Another name for the native module behind `uncuda.tasks`."""

from uncuda._tasks import *  # noqa: F403
from uncuda._tasks import _ChipWorker as _ChipWorker
