"""Another name for `uncuda.tasks`."""

from uncuda.tasks import *  # noqa: F403
from uncuda.tasks import __all__ as __all__
