"""Activation in a process started by `uncuda run`, or by an activated parent."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable

from . import _log, _settings
from ._activation import activate
from ._backends import loading
from .exceptions import UncudaError


def import_and_activate(execute: Callable[[], None]) -> bool:
    """Run the import of torch or of an adapter, then activate. False if torch is not in yet."""
    try:
        if _settings.switch("NO_PATCH"):
            execute()
            return True
        with loading.guarded_autoload(_settings.Options.resolve().backend):
            execute()
        if "torch" not in sys.modules:
            return False
        activate()
    except UncudaError as error:
        # Not an exception that `try: import torch` could swallow, and no traceback.
        _log.say(f"{type(error).__name__}: {error}")
        if threading.current_thread() is not threading.main_thread():
            os._exit(1)
        raise SystemExit(1) from None
    return True
