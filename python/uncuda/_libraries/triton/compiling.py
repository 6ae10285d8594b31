"""One variant of a kernel as native code, from the cache."""

from __future__ import annotations

import ctypes
import functools
import platform
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from uncuda import _kernels
from uncuda._base.paths import INCLUDE, LIBRARIES
from uncuda._build import cache, compilers, systems
from uncuda._cuda_source import compiler, extension, translation, with_host_compiler
from uncuda._cuda_source.source import Source

_MEANING = ("-fwrapv", "-fno-strict-aliasing", "-fno-trapping-math", "-fno-math-errno")
# The kernel's loops are simple, and the rest of -O2 would only take longer.
_SPEED = ["-O1", "-ftree-vectorize", "-fexpensive-optimizations", "-march=native"]
_SPEED += ["-mprefer-vector-width=512"] if platform.machine() == "x86_64" else []
_HEADERS = (
    *("kernels/tiles.h", "kernels/tile_elements.h", "kernels/runtime_state.h"),
    "checks/sites.h",
    *("cuda/parts/rounding.h", "cuda/parts/bits.h", "cuda/parts/vector_maths.h"),
)
# How each type of argument fills its 8 bytes.
_PACKED = {"f64": "d", "f32": "f4x", "f16": "H6x", "bf16": "H6x"}
_NARROW = {"f16": torch.float16, "bf16": torch.bfloat16}


def _library(text: bytes, is_cuda: bool, fuses: bool) -> Path:
    flags = [*_MEANING, f"-ffp-contract={'fast' if fuses else 'off'}"]

    def make(output: Path) -> list[str]:
        path = output.with_name("kernel.cu" if is_cuda else "kernel.cpp")
        path.write_bytes(text)
        if is_cuda:
            built = str(output.with_suffix(".o"))
            source = Source(str(path), flags, is_cuda=True, fuses=fuses)
            read = with_host_compiler.compile_source(source, built, None).dependencies
            compiler.run([*compiler.with_engine([built, "-shared"]), "-o", str(output)])
            return read
        build = ["-std=c++17", "-w", "-pipe", "-fno-exceptions", "-fPIC", f"-I{INCLUDE}", str(path)]
        link = compiler.with_engine(["-shared", *systems.HERE.c_libraries_only])
        compiler.run([*flags, *_SPEED, *build, *link, "-o", str(output)])
        return [str(INCLUDE / "uncuda" / header) for header in _HEADERS]

    as_cuda = is_cuda and (extension.translator(), translation.architecture())
    recipe = compilers.identity(), str(LIBRARIES), text, flags, _SPEED, as_cuda
    return cache.Entry("kernel", recipe).obtain(make)


@functools.cache
def _launcher() -> Any:
    launch = ctypes.CDLL(str(systems.ENGINE)).uncuda_launch_tiles
    launch.argtypes = (ctypes.c_void_p, ctypes.c_char_p, *[ctypes.c_uint] * 3)
    launch.restype = ctypes.c_char_p
    return launch


class NativeKernel:
    """Raises `_kernels.UnsupportedTriton`, or BuildError. It is never unloaded."""

    def __init__(self, module: str, fuses: bool, is_watched: bool) -> None:
        translated = _kernels.translate_triton(module, is_watched)
        text, parameters, is_cuda, self.writes_anywhere = translated
        library = ctypes.CDLL(str(_library(text, is_cuda, fuses)))
        self._kernel = ctypes.addressof(ctypes.c_char.in_dll(library, "uncuda_kernel"))
        self.types = [kind for kind, _ in parameters]
        #: The parameters through which it may write.
        self.written = [at for at, (_, is_written) in enumerate(parameters) if is_written]
        self._pack = struct.Struct("".join(_PACKED.get(kind, "Q") for kind in self.types)).pack

    def launch(self, grid: Sequence[int], values: Sequence[Any]) -> None:
        """A pointer is an integer, or has a `data_ptr`."""
        packed = self._pack(*map(_as_packed, self.types, values))
        if error := _launcher()(self._kernel, packed, *grid):
            raise RuntimeError(f"Triton Error [CUDA]: {error.decode(errors='replace').strip()}")


def _as_packed(kind: str, value: Any) -> Any:
    if kind == "ptr" and hasattr(value, "data_ptr"):
        return value.data_ptr()
    if kind in _NARROW:
        return torch.tensor(value, dtype=_NARROW[kind], device="cpu").view(torch.uint16).item()
    if kind == "f32":
        # `struct` refuses what becomes infinite.
        return ctypes.c_float(value).value
    return value if kind == "f64" else int(value) % 2**64
