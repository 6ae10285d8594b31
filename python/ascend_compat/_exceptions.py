"""The older home of `ascend_compat.exceptions`."""

from .exceptions import *  # noqa: F403
