"""cuda-morph's preparation for vLLM on Ascend. Under activation it happens by itself."""

import os as _os
from typing import Any as _Any

from uncuda._backends import cann as _cann
from uncuda._backends import visible_devices as _visible_devices
from uncuda._libraries.vllm import readiness
from uncuda._tables import backends as _records

from . import _patch

__all__ = ["apply", "check_vllm_readiness", "get_patch_results"]

_results: dict[str, bool] = {}


def apply() -> None:
    """Carry over the visible devices and CANN's location. Does nothing without an NPU."""
    if not _patch.is_wanted():
        return
    _patch.check_library("vllm")
    _visible_devices.carry(_records.RECORDS[_records.Backend.NPU])
    if home := _cann.find_home():
        _os.environ[_cann.HOME_VARIABLE] = _os.environ.get(_cann.HOME_VARIABLE) or str(home)
    _results.update(visible_devices=True, cann_env=home is not None)


def get_patch_results() -> dict[str, bool]:
    """Whether each part of `apply()` took effect. Empty until it has run on an NPU."""
    return dict(_results)


def check_vllm_readiness() -> dict[str, _Any]:
    """Return `{ready, issues, info}`, as `uncuda vllm --json` prints it."""
    return readiness.check()
