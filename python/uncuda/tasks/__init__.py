"""Graphs of native kernels over tensors. Importing this does not import torch."""

from uncuda._base import missing_parts as _missing_parts
from uncuda._base.platform import why_unavailable as _why_unavailable

if _reason := _why_unavailable("uncuda.tasks, which is also task_interface,"):
    raise ImportError(_reason, name=__name__)
else:
    _missing_parts.require("_tasks")

from uncuda._tasks import (
    CONTINUOUS_TENSOR_MAX_DIMS,
    DIST_DEFAULT_HEAP_RING_SIZE,
    DIST_MAILBOX_SIZE,
    DIST_MAX_RING_DEPTH,
    DIST_MAX_SCOPE_DEPTH,
    ArgDirection,
    ChipCallable,
    ChipCallConfig,
    ChipGraph,
    ChipStorageTaskArgs,
    ContinuousTensor,
    CoreCallable,
    DataType,
    DistGraph,
    DistOrchestrator,
    DistSubmitResult,
    DistWorker,
    TaskArgs,
    TaskState,
    TensorArgType,
    WorkerType,
    _ChipWorker,
    arg_direction_name,
    get_dtype_name,
    get_element_size,
)

from ._arguments import make_tensor_arg, scalar_to_uint64, torch_dtype_to_datatype
from ._arrays import as_array, shared_array
from ._chip import ChipWorker
from ._compile import compile_kernel, compile_orchestration
from ._pool import WorkerPool

__all__ = [
    "CONTINUOUS_TENSOR_MAX_DIMS",
    "DIST_DEFAULT_HEAP_RING_SIZE",
    "DIST_MAILBOX_SIZE",
    "DIST_MAX_RING_DEPTH",
    "DIST_MAX_SCOPE_DEPTH",
    "ArgDirection",
    "ChipCallConfig",
    "ChipCallable",
    "ChipGraph",
    "ChipStorageTaskArgs",
    "ChipWorker",
    "ContinuousTensor",
    "CoreCallable",
    "DataType",
    "DistGraph",
    "DistOrchestrator",
    "DistSubmitResult",
    "DistWorker",
    "TaskArgs",
    "TaskState",
    "TensorArgType",
    "WorkerPool",
    "WorkerType",
    "_ChipWorker",
    "arg_direction_name",
    "as_array",
    "compile_kernel",
    "compile_orchestration",
    "get_dtype_name",
    "get_element_size",
    "make_tensor_arg",
    "scalar_to_uint64",
    "shared_array",
    "torch_dtype_to_datatype",
]
