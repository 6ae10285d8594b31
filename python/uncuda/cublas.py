"""NVIDIA's cuBLAS and cuBLASLt, without torch: where they are, and matrix products.

The `collect_` functions ask a child process. The runtimes load the libraries into this one.
"""

from __future__ import annotations

import ctypes
import operator
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, SupportsIndex, TypeVar

from . import _probe
from ._backends import installed
from .exceptions import ValidationError

__all__ = [
    "CUBLAS_OP_C",
    "CUBLAS_OP_N",
    "CUBLAS_OP_T",
    "CublasInfo",
    "CublasLtInfo",
    "CublasLtRuntime",
    "CublasRuntime",
    "collect_cublas_info",
    "collect_cublas_info_dict",
    "collect_cublaslt_info",
    "collect_cublaslt_info_dict",
    "run_cublaslt_matmul",
]

CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C = range(3)

_Values = Iterable[float] | None
_Pointer = int | ctypes.c_void_p | None
_Self = TypeVar("_Self", bound="_Runtime")


@dataclass(frozen=True)
class CublasInfo:
    """A library can be found, and have a version, without being usable."""

    found: bool
    #: It gave a handle. `available` and `handle_created` are vramsuite's names for this.
    usable: bool
    available: bool
    handle_created: bool
    version: int | None
    version_text: str | None
    library_path: str | None
    error: str | None
    #: Each file that did not load: `path`, `error` and `is_broken`.
    attempts: list[dict[str, Any]] = field(repr=False, hash=False)


class CublasLtInfo(CublasInfo):
    """The same, of cuBLASLt."""


def _summary(library: str) -> dict[str, Any]:
    return dict(_probe.cublas_summary(installed.context(), installed.time_limit())[library])


def collect_cublas_info_dict() -> dict[str, Any]:
    return _summary("cublas")


def collect_cublaslt_info_dict() -> dict[str, Any]:
    return _summary("cublaslt")


def collect_cublas_info() -> CublasInfo:
    return CublasInfo(**collect_cublas_info_dict())


def collect_cublaslt_info() -> CublasLtInfo:
    return CublasLtInfo(**collect_cublaslt_info_dict())


def _integer(name: str, value: SupportsIndex, bits: int = 63) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ValidationError(f"{name} must be an integer, not {value!r}") from None
    if number < 0 or number.bit_length() > bits:
        raise ValidationError(f"{name} is out of range: {number}")
    return number


def _floats(name: str, values: Iterable[float]) -> bytes:
    if isinstance(values, bytes | bytearray):
        if len(values) % 4:
            raise ValidationError(f"{name} has {len(values)} bytes, which are not float32 values")
        return bytes(values)
    try:
        # The order of a nested sequence would be a guess.
        if getattr(values, "ndim", 1) == 1:
            return array("f", values).tobytes()
    except (TypeError, OverflowError):
        pass
    raise ValidationError(f"{name} must be a flat sequence of numbers, column by column")


def _matrix(
    name: str, values: _Values, pointer: _Pointer, stride: int | None, operation: int = CUBLAS_OP_N
) -> _probe.CublasMatrix:
    if values is not None and pointer is not None:
        raise ValidationError(f"give {name} or {name}_ptr, not both")
    if isinstance(pointer, ctypes.c_void_p):
        pointer = pointer.value or 0
    return _probe.CublasMatrix(
        None if pointer is None else _integer(f"{name}_ptr", pointer, bits=64),
        b"" if values is None else _floats(name, values),
        None if stride is None else _integer(f"ld{name}", stride),
        _integer(f"trans{name}", operation, bits=31),
    )


class _Runtime:
    _IS_LT: ClassVar[bool]

    def __init__(self) -> None:
        self._handle: _probe.CublasHandle | None = None

    def __enter__(self: _Self) -> _Self:
        if self._handle is not None:
            raise RuntimeError(f"this {type(self).__name__} is already open")
        folders = installed.context()["python"]["site_packages"]
        self._handle = _probe.CublasHandle(self._IS_LT, folders)
        return self

    def __exit__(self, *exception: object) -> None:
        handle, self._handle = self._handle, None
        if handle is not None:
            handle.close()

    @property
    def library_path(self) -> str | None:
        return self._handle.library_path() if self._handle else None

    def get_version(self) -> int:
        """As in 130100 for 13.1.0."""
        return self._open_handle().version()

    def _open_handle(self) -> _probe.CublasHandle:
        if self._handle is None:
            raise RuntimeError(f"use {type(self).__name__} in a `with` statement")
        return self._handle

    def _multiply(
        self,
        sizes: tuple[int, int, int],
        factors: tuple[float, float],
        matrices: tuple[_probe.CublasMatrix, _probe.CublasMatrix, _probe.CublasMatrix],
        is_fp8: bool = False,
        workspace_bytes: int = 0,
    ) -> list[float] | None:
        m, n, k = map(_integer, "mnk", sizes)
        handle = self._open_handle()
        try:
            alpha, beta = map(float, factors)
        except (TypeError, ValueError, OverflowError):
            raise ValidationError(f"alpha and beta must be numbers, not {factors}") from None
        try:
            return handle.multiply(m, n, k, alpha, beta, *matrices, is_fp8, workspace_bytes) or None
        except ValueError as error:
            raise ValidationError(str(error)) from None


class CublasRuntime(_Runtime):
    """A cuBLAS handle for the length of a `with` block. A failed call raises `RuntimeError`."""

    _IS_LT = False

    def sgemm(
        self,
        a: _Values = None,
        b: _Values = None,
        c: _Values = None,
        *,
        m: int,
        n: int,
        k: int,
        alpha: float = 1.0,
        beta: float = 0.0,
        transa: int = CUBLAS_OP_N,
        transb: int = CUBLAS_OP_N,
        lda: int | None = None,
        ldb: int | None = None,
        ldc: int | None = None,
        a_ptr: _Pointer = None,
        b_ptr: _Pointer = None,
        c_ptr: _Pointer = None,
    ) -> list[float] | None:
        """`alpha op(A) op(B) + beta C`, where op(A) is m by k and op(B) is k by n.

        Each matrix is column-major, given as flat values or as a device address. The result is
        written to `c_ptr` if that is given, and otherwise returned.
        """
        matrices = (
            _matrix("a", a, a_ptr, lda, transa),
            _matrix("b", b, b_ptr, ldb, transb),
            _matrix("c", c, c_ptr, ldc),
        )
        return self._multiply((m, n, k), (alpha, beta), matrices)


class CublasLtRuntime(_Runtime):
    """A cuBLASLt handle for the length of a `with` block; see `run_cublaslt_matmul`."""

    _IS_LT = True


def run_cublaslt_matmul(
    runtime: CublasLtRuntime,
    a: _Values = None,
    b: _Values = None,
    c: _Values = None,
    *,
    m: int,
    n: int,
    k: int,
    alpha: float = 1.0,
    beta: float = 0.0,
    transa: int = CUBLAS_OP_N,
    transb: int = CUBLAS_OP_N,
    lda: int | None = None,
    ldb: int | None = None,
    ldc: int | None = None,
    a_ptr: _Pointer = None,
    b_ptr: _Pointer = None,
    c_ptr: _Pointer = None,
    dtype: str = "fp32",
    workspace_size_bytes: int = 32 << 20,
) -> list[float] | None:
    """As `CublasRuntime.sgemm`, by cuBLASLt's best algorithm within the workspace's size.

    `dtype`, "fp32" or "fp8_e4m3", is that of A and B. Values are rounded to it.
    """
    if not isinstance(runtime, CublasLtRuntime):
        raise ValidationError(f"runtime must be a CublasLtRuntime, not {type(runtime).__name__}")
    if dtype not in ("fp32", "fp8_e4m3"):
        raise ValidationError(f"dtype must be 'fp32' or 'fp8_e4m3', not {dtype!r}")
    matrices = (
        _matrix("a", a, a_ptr, lda, transa),
        _matrix("b", b, b_ptr, ldb, transb),
        _matrix("c", c, c_ptr, ldc),
    )
    workspace_bytes = _integer("workspace_size_bytes", workspace_size_bytes)
    return runtime._multiply((m, n, k), (alpha, beta), matrices, dtype != "fp32", workspace_bytes)
