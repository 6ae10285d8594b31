"""A compiled module, and the launch of its kernels."""

from __future__ import annotations

import operator
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from uncuda._base import log
from uncuda._cuda_source.raw_module import RawModule

from ..._missing import refuse_other_names
from .device import virtual_gpu
from .driver import CUDADriverError
from .memory import MemoryPointer
from .stream import get_current_stream

_MOST_ALONG_AN_AXIS = 2**32 - 1


def _bytes_of(value: Any) -> bytes:
    """As CuPy passes it, whatever the parameter's type: Python's numbers have 64 bits."""
    if isinstance(value, np.ndarray) and value.size != 1:
        raise TypeError(
            f"A NumPy array of shape {value.shape} cannot be a kernel's argument. One of a single "
            "element is passed by value; for a pointer, pass an array that is on the device."
        )
    if isinstance(value, np.ndarray | np.generic):
        return value.tobytes()
    if isinstance(value, float | complex):
        return np.array(value).tobytes()
    if value is None or isinstance(value, MemoryPointer):
        value = 0 if value is None else value.ptr
    elif interface := getattr(value, "__cuda_array_interface__", None):
        value = interface["data"][0]
    if not isinstance(value, int):
        raise TypeError(f"Unsupported type {type(value)} for a kernel's argument")
    return value.to_bytes(8, sys.byteorder, signed=value < 0)


def _three(sizes: Sequence[int]) -> list[int]:
    return [min(max(operator.index(size), 1), _MOST_ALONG_AN_AXIS) for size in (*sizes, 1, 1)[:3]]


class Function:
    def __init__(self, module: Module, funcname: str) -> None:
        if module.compiled is None or funcname not in module.compiled.kernels:
            raise CUDADriverError(
                f"CUDA_ERROR_NOT_FOUND: named symbol not found: {funcname}. A kernel must be "
                'extern "C" and in no namespace, or else be among the name_expressions.'
            )
        self.module, self._compiled, self._name = module, module.compiled, funcname
        self._kernel = module.compiled.kernels[funcname]
        self._sizes = self._kernel.parameter_sizes()

    def __call__(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        args: Sequence[Any],
        shared_mem: int = 0,
        stream: Any = None,
        enable_cooperative_groups: bool = False,
    ) -> None:
        if len(args) < len(self._sizes):
            raise TypeError(f"{self._name} takes {len(self._sizes)} arguments, not {len(args)}")
        values = list(map(_bytes_of, args))[: len(self._sizes)]
        for at, size in enumerate(self._sizes):
            if len(values[at]) < size:
                log.warn_once(
                    f"argument {at} of the kernel {self._name} has {len(values[at])} bytes where "
                    f"{size} are read; the others are zero here, and undefined on a GPU"
                )
                values[at] = values[at].ljust(size, b"\0")
        handle = (get_current_stream() if stream is None else stream).ptr
        shape = [*_three(grid), *_three(block)]
        launch = (shape, shared_mem, handle, values, enable_cooperative_groups)
        if error := self._compiled.launch(self._kernel, *launch):
            raise CUDADriverError(f"{self._name}: {error}")

    def linear_launch(
        self,
        size: int,
        args: Sequence[Any],
        shared_mem: int = 0,
        block_max_size: int = 128,
        stream: Any = None,
    ) -> None:
        self((-(-size // block_max_size),), (min(size, block_max_size),), args, shared_mem, stream)


class Module:
    def __init__(self, compiled: RawModule | None = None) -> None:
        self.compiled = compiled

    def load(self, cubin: Any) -> NoReturn:
        raise virtual_gpu().unsupported(
            "Loading PTX or a cubin", "Give its CUDA source to cupy.RawModule(code=...)."
        )

    load_file = load

    def get_function(self, name: str | bytes) -> Function:
        return Function(self, name.decode() if isinstance(name, bytes) else name)

    def get_global_var(self, name: str) -> int:
        if self.compiled is None or name not in self.compiled.variables:
            raise CUDADriverError(f"CUDA_ERROR_NOT_FOUND: named symbol not found: {name}")
        return self.compiled.variables[name]


refuse_other_names(globals())
