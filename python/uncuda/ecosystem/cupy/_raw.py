"""Kernels and modules that are compiled when they are first used."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._missing import refuse_member
from .cuda.compiler import compile_with_cache
from .cuda.device import virtual_gpu
from .cuda.function import Function, Module
from .cuda.memory import MemoryPointer, UnownedMemory


class RawModule:
    def __init__(
        self,
        *,
        code: str | None = None,
        path: str | None = None,
        options: tuple[str, ...] = (),
        backend: str = "nvrtc",
        translate_cucomplex: bool = False,
        enable_cooperative_groups: bool = False,
        name_expressions: Iterable[str] | None = None,
        jitify: bool | None = None,
    ) -> None:
        if (code is None) == (path is None):
            raise TypeError("RawModule takes either `code` or `path`")
        self.code, self.file_path, self.options, self.backend = code, path, options, backend
        self.enable_cooperative_groups = enable_cooperative_groups
        self.name_expressions = tuple(name_expressions or ())
        self._translates_complex = translate_cucomplex

    @property
    def module(self) -> Module:
        if self._translates_complex:
            raise virtual_gpu().unsupported(
                "CuPy's translate_cucomplex", "Leave it out, and use cuComplex.h as it is."
            )
        if self.code is None:
            return Module().load_file(self.file_path)
        return compile_with_cache(self.code, self.options, name_expressions=self.name_expressions)

    def compile(self, log_stream: Any = None) -> None:
        _ = self.module

    def get_function(self, name: str) -> RawKernel:
        kernel = RawKernel(self.code or "", name, self.options, self.backend)
        kernel._source = self
        kernel.compile()
        return kernel

    def get_global(self, name: str) -> MemoryPointer:
        return MemoryPointer(UnownedMemory(self.module.get_global_var(name), 0, self), 0)


class RawKernel:
    #: Hints, which a program may set. Any kernel may have all of the shared memory.
    max_dynamic_shared_size_bytes = 48 * 1024
    preferred_shared_memory_carveout = -1
    max_threads_per_block = 1024

    def __init__(
        self,
        code: str,
        name: str,
        options: tuple[str, ...] = (),
        backend: str = "nvrtc",
        **settings: Any,
    ) -> None:
        self.code, self.options, self.backend = code, options, backend
        self.name = self.__name__ = name
        self._source = RawModule(code=code, options=options, backend=backend, **settings)

    @property
    def kernel(self) -> Function:
        return self._source.module.get_function(self.name)

    def compile(self, log_stream: Any = None) -> None:
        _ = self.kernel

    def __call__(self, grid: Any, block: Any, args: Any, **kwargs: Any) -> None:
        is_cooperative = self._source.enable_cooperative_groups
        self.kernel(grid, block, args, enable_cooperative_groups=is_cooperative, **kwargs)

    def __getattr__(self, name: str) -> Any:
        refuse_member("cupy.RawKernel", name)
