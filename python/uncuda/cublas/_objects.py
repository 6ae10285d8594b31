"""cuBLASLt's descriptors, and device memory, under vramsuite's names."""

from __future__ import annotations

import ctypes
from typing import Any, TypeVar

from uncuda import _probe
from uncuda.exceptions import ValidationError

from ._arguments import WorkspacePointer, instance, integer, shape, validating
from ._constants import (
    CUBLAS_COMPUTE_32F,
    CUBLAS_OP_N,
    CUBLASLT_MATMUL_DESC_TRANSA,
    CUBLASLT_MATMUL_DESC_TRANSB,
    CUDA_R_32F,
)
from ._runtime import CublasLtRuntime, CublasRuntime

_Self = TypeVar("_Self", bound="_Object")


class _Object:
    """It exists from `create` to `destroy`, or for a `with` block, while its runtime is open."""

    def __init__(self, runtime: CublasRuntime | CublasLtRuntime) -> None:
        self.runtime = runtime
        self._object: _probe.CublasObject | None = None

    def __enter__(self: _Self) -> _Self:
        self.create()
        return self

    def __exit__(self, *exception: object) -> None:
        self.destroy()

    def create(self) -> None:
        if self._object is not None and self._object.address() is not None:
            raise RuntimeError(f"this {type(self).__name__} is already created")
        with validating():
            self._object = self._make(self.runtime._open_handle())

    def destroy(self) -> None:
        """Does nothing if there is nothing to destroy."""
        if self._object is not None:
            self._object.destroy()

    @property
    def ptr(self) -> ctypes.c_void_p | None:
        """NVIDIA's own handle, or None while there is none."""
        address = None if self._object is None else self._object.address()
        return ctypes.c_void_p(address) if address else None

    def _make(self, handle: _probe.CublasHandle) -> _probe.CublasObject:
        raise NotImplementedError

    def _created(self) -> _probe.CublasObject:
        if self._object is None:
            raise RuntimeError(
                f"this {type(self).__name__} is not created; use `with` or call create()"
            )
        return self._object


class MatmulDesc(_Object):
    """The arithmetic of a product, and which operands are transposed."""

    def __init__(
        self,
        runtime: CublasLtRuntime,
        *,
        compute_type: int = CUBLAS_COMPUTE_32F,
        scale_type: int = CUDA_R_32F,
        transa: int = CUBLAS_OP_N,
        transb: int = CUBLAS_OP_N,
    ) -> None:
        super().__init__(instance("runtime", runtime, CublasLtRuntime))
        self.compute_type = compute_type
        self.scale_type = scale_type
        self.transa = transa
        self.transb = transb

    def set_int32_attribute(self, attr: int, value: int) -> None:
        """Set one of the `CUBLASLT_MATMUL_DESC_` attributes that hold 32 bits."""
        attr, value = integer("attr", attr, bits=31), integer("value", value, 31, signed=True)
        with validating():
            self._created().set_attribute(attr, value)
        if attr == CUBLASLT_MATMUL_DESC_TRANSA:
            self.transa = value
        elif attr == CUBLASLT_MATMUL_DESC_TRANSB:
            self.transb = value

    def _make(self, handle: _probe.CublasHandle) -> _probe.CublasObject:
        names = ("compute_type", "scale_type", "transa", "transb")
        return handle.new_operation(*(integer(it, getattr(self, it), bits=31) for it in names))


class MatrixLayout(_Object):
    """A column-major matrix as it is stored: `ld` elements lie between its columns' starts."""

    def __init__(
        self,
        runtime: CublasLtRuntime,
        *,
        data_type: int = CUDA_R_32F,
        rows: int,
        cols: int,
        ld: int,
    ) -> None:
        super().__init__(instance("runtime", runtime, CublasLtRuntime))
        self.data_type = data_type
        self.rows = rows
        self.cols = cols
        self.ld = ld

    def _make(self, handle: _probe.CublasHandle) -> _probe.CublasObject:
        return handle.new_layout(
            shape("MatrixLayout", self.rows, self.cols, self.ld, self.data_type)
        )


class MatmulPreference(_Object):
    """The limit within which `select_matmul_algorithm` chooses."""

    def __init__(self, runtime: CublasLtRuntime, *, max_workspace_bytes: int = 0) -> None:
        super().__init__(instance("runtime", runtime, CublasLtRuntime))
        self.max_workspace_bytes = max_workspace_bytes

    def set_max_workspace_bytes(self, value: int) -> None:
        self._created().set_max_workspace_bytes(integer("max_workspace_bytes", value))
        self.max_workspace_bytes = value

    def _make(self, handle: _probe.CublasHandle) -> _probe.CublasObject:
        return handle.new_preference(integer("max_workspace_bytes", self.max_workspace_bytes))


class DeviceWorkspace(_Object):
    """Memory on the runtime's GPU, for an algorithm's scratch space or for a matrix."""

    def __init__(self, cuda: CublasRuntime | CublasLtRuntime, size_bytes: int) -> None:
        if not isinstance(cuda, CublasRuntime | CublasLtRuntime):
            raise ValidationError(
                f"cuda must be a CublasLtRuntime or a CublasRuntime, not {type(cuda).__name__}"
            )
        super().__init__(cuda)
        self.cuda = cuda
        self.size_bytes = integer("size_bytes", size_bytes)

    @property
    def ptr(self) -> ctypes.c_void_p | None:
        """The device address, or None while there is no memory."""
        plain = super().ptr
        if plain is None:
            return None
        pointer = WorkspacePointer(plain.value)
        pointer.owner = self._created()
        return pointer

    raw_ptr = ptr

    def write(self, data: Any) -> None:
        """Copy the bytes of `data`, which is `bytes` or a flat array, to the memory's start."""
        try:
            view = memoryview(data)
        except (TypeError, ValueError):
            view = None
        # The order of a nested array would be a guess.
        if view is None or view.ndim != 1:
            raise ValidationError("data must be bytes or a flat array, column by column")
        with validating():
            self._created().write(view.tobytes())

    def read(self) -> bytes:
        """The whole memory, once the GPU has finished its work."""
        return self._created().read()

    def _make(self, handle: _probe.CublasHandle) -> _probe.CublasObject:
        return handle.new_workspace(integer("size_bytes", self.size_bytes))
