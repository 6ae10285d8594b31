"""Choosing one of cuBLASLt's algorithms, and running it."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass, field
from typing import Any

from uncuda import _probe
from uncuda.exceptions import ValidationError

from ._arguments import (
    Pointer,
    Values,
    address,
    factors,
    instance,
    integer,
    matrix,
    memory,
    validating,
)
from ._constants import CUBLAS_OP_N
from ._objects import MatmulDesc, MatmulPreference, MatrixLayout
from ._runtime import CublasLtRuntime

_DEFAULT_WORKSPACE_BYTES = 32 << 20


@dataclass
class RawMatmulHeuristic:
    """The algorithms that cuBLASLt offers, best first. It needs no destroying."""

    requested_algo_count: int
    returned_algo_count: int
    result_stride_bytes: int
    #: One `cublasLtMatmulHeuristicResult_t` for each algorithm, in a ctypes buffer.
    result_buffer: Any = field(repr=False)
    #: What `cublasLtMatmulAlgoCheck` said of the first, in the same form.
    check_buffer: Any = field(repr=False)
    workspace_limit_bytes: int
    #: The workspace that each algorithm needs.
    workspace_bytes: tuple[int, ...] = ()

    @property
    def result_ptr(self) -> ctypes.c_void_p:
        return ctypes.cast(self.result_buffer, ctypes.c_void_p)

    # A result begins with its algorithm.
    algo_ptr = result_ptr

    @property
    def check_result_ptr(self) -> ctypes.c_void_p:
        return ctypes.cast(self.check_buffer, ctypes.c_void_p)


def _descriptors(operation: object, *layouts: object) -> list[_probe.CublasObject]:
    objects = [instance("operation_desc", operation, MatmulDesc)._created()]
    for name, layout in zip("abcd", layouts, strict=True):
        objects.append(instance(f"{name}_layout", layout, MatrixLayout)._created())
    return objects


def select_matmul_algorithm(
    runtime: CublasLtRuntime,
    *,
    operation_desc: MatmulDesc,
    a_layout: MatrixLayout,
    b_layout: MatrixLayout,
    c_layout: MatrixLayout,
    d_layout: MatrixLayout,
    preference: MatmulPreference,
    requested_algo_count: int = 1,
    result_stride_bytes: int = 4096,
    workspace_limit_bytes: int = 0,
) -> RawMatmulHeuristic:
    """Ask cuBLASLt for its best algorithms. Raises `RuntimeError` if it has none.

    The last two arguments are vramsuite's, and do not affect the choice: `preference` limits the
    workspace.
    """
    handle = instance("runtime", runtime, CublasLtRuntime)._open_handle()
    descriptors = _descriptors(operation_desc, a_layout, b_layout, c_layout, d_layout)
    limits = instance("preference", preference, MatmulPreference)._created()
    count = integer("requested_algo_count", requested_algo_count)
    integer("result_stride_bytes", result_stride_bytes)
    recorded_limit = integer("workspace_limit_bytes", workspace_limit_bytes)
    with validating():
        results, check, needs = handle.select(descriptors, limits, count)
    return RawMatmulHeuristic(
        requested_algo_count=count,
        returned_algo_count=len(needs),
        result_stride_bytes=len(check),
        result_buffer=ctypes.create_string_buffer(results, len(results)),
        check_buffer=ctypes.create_string_buffer(check, len(check)),
        workspace_limit_bytes=recorded_limit,
        workspace_bytes=tuple(needs),
    )


def _refuse(reason: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ValidationError(f"{name} {reason}")


def run_cublaslt_matmul(
    runtime: CublasLtRuntime,
    a: Values = None,
    b: Values = None,
    c: Values = None,
    *,
    m: int | None = None,
    n: int | None = None,
    k: int | None = None,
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
    dtype: str = "fp32",
    workspace_size_bytes: int | None = None,
    operation_desc: MatmulDesc | None = None,
    a_layout: MatrixLayout | None = None,
    b_layout: MatrixLayout | None = None,
    c_layout: MatrixLayout | None = None,
    d_layout: MatrixLayout | None = None,
    d_ptr: Pointer = None,
    heuristic: RawMatmulHeuristic | None = None,
    algo_index: int = 0,
    workspace_ptr: Pointer = None,
    stream: Pointer = None,
) -> list[float] | None:
    """Multiply matrices that are described either by `m`, `n` and `k`, or by descriptors.

    With dimensions, it is as `CublasRuntime.sgemm`, by cuBLASLt's best algorithm within
    `workspace_size_bytes` (32 MiB unless given). `dtype`, "fp32" or "fp8_e4m3", is that of A and
    B, whose values are rounded to it.

    With `operation_desc`, the four layouts, the four addresses and `heuristic`, it writes the
    result to `d_ptr`. It waits for the result unless it is given a `stream`.
    """
    handle = instance("runtime", runtime, CublasLtRuntime)._open_handle()
    layouts = {
        "a_layout": a_layout,
        "b_layout": b_layout,
        "c_layout": c_layout,
        "d_layout": d_layout,
    }
    size = workspace_size_bytes
    size = None if size is None else integer("workspace_size_bytes", size)
    index = integer("algo_index", algo_index)

    if operation_desc is None:
        reason = "needs operation_desc"
        _refuse(reason, **layouts, heuristic=heuristic, algo_index=index or None)
        _refuse(reason, d_ptr=d_ptr, workspace_ptr=workspace_ptr, stream=stream)
        if m is None or n is None or k is None:
            raise ValidationError("give m, n and k, or operation_desc and the layouts")
        if dtype not in ("fp32", "fp8_e4m3"):
            raise ValidationError(f"dtype must be 'fp32' or 'fp8_e4m3', not {dtype!r}")
        matrices = (
            matrix("a", a, a_ptr, lda, transa),
            matrix("b", b, b_ptr, ldb, transb),
            matrix("c", c, c_ptr, ldc),
        )
        size = _DEFAULT_WORKSPACE_BYTES if size is None else size
        return runtime._multiply((m, n, k), (alpha, beta), matrices, dtype != "fp32", size)

    reason = "cannot be given with operation_desc"
    _refuse(reason, a=a, b=b, c=c, m=m, n=n, k=k, lda=lda, ldb=ldb, ldc=ldc)
    _refuse(reason, transa=transa or None, transb=transb or None)
    _refuse(reason, dtype=None if dtype == "fp32" else dtype)
    with validating():
        handle.run(
            _descriptors(operation_desc, *layouts.values()),
            bytes(instance("heuristic", heuristic, RawMatmulHeuristic).result_buffer),
            index,
            *factors(alpha, beta),
            memory("a_ptr", a_ptr),
            memory("b_ptr", b_ptr),
            memory("c_ptr", c_ptr),
            memory("d_ptr", d_ptr),
            memory("workspace_ptr", workspace_ptr),
            size,
            None if stream is None else address("stream", stream),
        )
    return None
