"""Plain descriptions of a product's matrices, which need no library or GPU."""

from __future__ import annotations

from dataclasses import dataclass

from uncuda.exceptions import ValidationError

from . import _arguments
from ._constants import CUDA_R_32F
from ._objects import MatrixLayout
from ._runtime import CublasLtRuntime


@dataclass(frozen=True)
class GemmShape:
    """op(A) is m by k, and op(B) is k by n."""

    m: int
    n: int
    k: int

    def validate(self) -> None:
        for name in "mnk":
            if _arguments.integer(name, getattr(self, name), bits=31) == 0:
                raise ValidationError(f"{name} must be above 0")


@dataclass(frozen=True)
class MatrixLayoutSpec:
    """The arguments of a `MatrixLayout`. `name` is for error messages."""

    name: str
    rows: int
    cols: int
    ld: int
    data_type: int = CUDA_R_32F

    def validate(self) -> None:
        _arguments.shape(self.name, self.rows, self.cols, self.ld, self.data_type)

    def create(self, runtime: CublasLtRuntime) -> MatrixLayout:
        """A layout that is ready for a `with` statement."""
        self.validate()
        return MatrixLayout(
            runtime, data_type=self.data_type, rows=self.rows, cols=self.cols, ld=self.ld
        )


@dataclass(frozen=True)
class MatmulLayoutSpec:
    """The four matrices of `D = alpha op(A) op(B) + beta C`."""

    shape: GemmShape
    a: MatrixLayoutSpec
    b: MatrixLayoutSpec
    c: MatrixLayoutSpec
    d: MatrixLayoutSpec

    @classmethod
    def fp32_column_major_nn(cls, *, m: int, n: int, k: int) -> MatmulLayoutSpec:
        """float32 throughout, with neither operand transposed."""
        return cls._unpadded(GemmShape(m, n, k), (m, k), CUDA_R_32F, CUDA_R_32F)

    @classmethod
    def fp8_column_major_tn(
        cls, *, m: int, n: int, k: int, a_type: int, b_type: int
    ) -> MatmulLayoutSpec:
        """FP8 operands and a float32 result. A is stored k by m, for `transa=CUBLAS_OP_T`."""
        spec = cls._unpadded(GemmShape(m, n, k), (k, m), a_type, b_type)
        if (m | k) % 16:
            raise ValidationError("FP8 needs m and k to be multiples of 16")
        return spec

    def validate(self) -> None:
        _arguments.instance("shape", self.shape, GemmShape).validate()
        for name in "abcd":
            _arguments.instance(name, getattr(self, name), MatrixLayoutSpec).validate()

    @classmethod
    def _unpadded(
        cls, shape: GemmShape, a_size: tuple[int, int], a_type: int, b_type: int
    ) -> MatmulLayoutSpec:
        sizes = (a_size, (shape.k, shape.n), (shape.m, shape.n), (shape.m, shape.n))
        types = (a_type, b_type, CUDA_R_32F, CUDA_R_32F)
        matrices = (
            MatrixLayoutSpec(name, rows, cols, rows, data_type)
            for name, (rows, cols), data_type in zip("ABCD", sizes, types, strict=True)
        )
        spec = cls(shape, *matrices)
        spec.validate()
        return spec
