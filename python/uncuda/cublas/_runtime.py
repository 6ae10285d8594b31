"""Handles of the two libraries, which are loaded into this process."""

from __future__ import annotations

from typing import ClassVar, TypeVar

from uncuda import _probe
from uncuda._backends import installed

from ._arguments import Pointer, Values, factors, integer, matrix, validating
from ._constants import CUBLAS_OP_N

_Self = TypeVar("_Self", bound="_Runtime")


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
        scales: tuple[float, float],
        matrices: tuple[_probe.CublasMatrix, _probe.CublasMatrix, _probe.CublasMatrix],
        is_fp8: bool = False,
        workspace_bytes: int = 0,
    ) -> list[float] | None:
        m, n, k = map(integer, "mnk", sizes)
        handle = self._open_handle()
        alpha, beta = factors(*scales)
        with validating():
            return handle.multiply(m, n, k, alpha, beta, *matrices, is_fp8, workspace_bytes) or None


class CublasRuntime(_Runtime):
    """A cuBLAS handle for the length of a `with` block. A failed call raises `RuntimeError`."""

    _IS_LT = False

    def sgemm(
        self,
        a: Values = None,
        b: Values = None,
        c: Values = None,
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
        a_ptr: Pointer = None,
        b_ptr: Pointer = None,
        c_ptr: Pointer = None,
    ) -> list[float] | None:
        """`alpha op(A) op(B) + beta C`, where op(A) is m by k and op(B) is k by n.

        Each matrix is column-major, given as flat values or as a device address. The result is
        written to `c_ptr` if that is given, and otherwise returned.
        """
        matrices = (
            matrix("a", a, a_ptr, lda, transa),
            matrix("b", b, b_ptr, ldb, transb),
            matrix("c", c, c_ptr, ldc),
        )
        return self._multiply((m, n, k), (alpha, beta), matrices)


class CublasLtRuntime(_Runtime):
    """A cuBLASLt handle for the length of a `with` block; see `run_cublaslt_matmul`."""

    _IS_LT = True
