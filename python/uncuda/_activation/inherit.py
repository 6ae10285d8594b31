"""Activation in a process started by `uncuda run`, or by an activated parent."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator

from uncuda._backends import loading
from uncuda._base import log, settings
from uncuda.exceptions import UncudaError

from .switch import activate


@contextlib.contextmanager
def _collecting_no_garbage() -> Iterator[None]:
    """Almost all that torch's import makes is there to stay. Searching it for garbage, again and
    again, takes longer than activation does, and activation would set off one more full search.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if gc.get_freeze_count() == 0:
                # Moves everything to the oldest generation, unsearched.
                gc.freeze()
                gc.unfreeze()
            gc.enable()


@_collecting_no_garbage()
def import_and_activate(execute: Callable[[], None]) -> bool:
    """Run the import of torch or of an adapter, then activate. False if torch is not in yet."""
    try:
        if settings.switch("NO_PATCH"):
            execute()
            return True
        with loading.guarded_autoload(settings.Options.resolve().backend):
            execute()
        if "torch" not in sys.modules:
            return False
        activate()
    except UncudaError as error:
        # Not an exception that `try: import torch` could swallow, and no traceback.
        log.say(f"{type(error).__name__}: {error}")
        if threading.current_thread() is not threading.main_thread():
            os._exit(1)
        raise SystemExit(1) from None
    return True
