"""Runs `numba.cuda` on Numba's own simulator, and lets that use the virtual GPU's memory."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend
from uncuda._torch.cuda import graphs

_SWITCH = "NUMBA_ENABLE_CUDASIM"
_INTERFACE = "__cuda_array_interface__"
_LaunchFilter = ctypes.PYFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_size_t)


def _is_skipped(addresses: list[int]) -> bool:
    """As a compiled kernel is, without computing."""
    from uncuda._sim import install as sim

    skips = ctypes.c_void_p()
    sim.load(quiet=True).library.call("filter_launches", ctypes.byref(skips))
    arguments = (ctypes.c_void_p * len(addresses))(*addresses)
    return bool(_LaunchFilter(skips.value or 0)(arguments, ctypes.sizeof(arguments)))


def _adapt(target: Target, journal: Journal) -> None:
    cuda: Any = sys.modules["numba.cuda"]
    if not hasattr(cuda, "FakeCUDAKernel"):
        return
    array_class = cuda.devicearray.FakeCUDAArray
    run = cuda.FakeCUDAKernel.__call__

    def from_interface(desc: dict[str, Any], owner: Any = None, sync: bool = True) -> Any:
        if 0 in desc["shape"]:
            return array_class(np.empty(desc["shape"], desc["typestr"]))
        return array_class(np.asarray(SimpleNamespace(__array_interface__=desc, owner=owner)))

    def as_cuda_array(obj: Any, sync: bool = True) -> Any:
        if not hasattr(obj, _INTERFACE):
            raise TypeError("*obj* doesn't implement the cuda array interface.")
        return (
            obj if isinstance(obj, array_class) else from_interface(getattr(obj, _INTERFACE), obj)
        )

    @functools.wraps(run)
    def launch(kernel: Any, *args: Any) -> Any:
        if kernel._device:
            return run(kernel, *args)
        if graphs.is_capturing():
            raise target.unsupported(
                "A numba.cuda kernel in a CUDA graph",
                "A replay would skip the simulated kernel; launch it outside the graph.",
            )
        given = [as_cuda_array(each) if hasattr(each, _INTERFACE) else each for each in args]
        if _is_skipped([each.ctypes.data for each in given if isinstance(each, array_class)]):
            return None
        log.warn_once(
            "numba.cuda's kernels run on Numba's simulator, with a Python thread for each of "
            "theirs. That is very slow, so keep their grids small."
        )
        return run(kernel, *given)

    journal.set(cuda.FakeCUDAKernel, "__call__", launch)
    journal.set(array_class, _INTERFACE, property(lambda array: array._ary.__array_interface__))
    # The simulator lacks these, or knows of only one device.
    for name, function in {
        "as_cuda_array": as_cuda_array,
        "from_cuda_array_interface": from_interface,
        "is_cuda_array": lambda obj: hasattr(obj, _INTERFACE),
        "external_stream": lambda ptr: cuda.stream(),
        "default_stream": cuda.stream,
        "select_device": lambda device_id=0: target.twin("set_device")(device_id),
    }.items():
        journal.set(cuda, name, function)


def install(target: Target, journal: Journal) -> None:
    if target.record.backend is not Backend.SIM:
        return
    has_chosen = _SWITCH in os.environ or "numba.cuda.device_init" in sys.modules
    if not has_chosen:
        journal.set_variable(_SWITCH, "1")
        # Numba has read its variables already.
        sys.modules["numba.core.config"].reload_config()
    journal.when_imported("numba.cuda", lambda: _adapt(target, journal))
