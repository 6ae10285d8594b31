"""Graphs of native kernels over tensors. Importing this does not import torch."""

from .._tasks import (
    CONTINUOUS_TENSOR_MAX_DIMS,
    ArgDirection,
    ChipCallable,
    ChipCallConfig,
    ChipGraph,
    ChipStorageTaskArgs,
    ContinuousTensor,
    CoreCallable,
    DataType,
    TaskArgs,
    TensorArgType,
    _ChipWorker,
    arg_direction_name,
    get_dtype_name,
    get_element_size,
)
from ._arguments import make_tensor_arg, scalar_to_uint64, torch_dtype_to_datatype
from ._chip import ChipWorker
from ._compile import compile_kernel, compile_orchestration

__all__ = [
    "CONTINUOUS_TENSOR_MAX_DIMS",
    "ArgDirection",
    "ChipCallConfig",
    "ChipCallable",
    "ChipGraph",
    "ChipStorageTaskArgs",
    "ChipWorker",
    "ContinuousTensor",
    "CoreCallable",
    "DataType",
    "TaskArgs",
    "TensorArgType",
    "_ChipWorker",
    "arg_direction_name",
    "compile_kernel",
    "compile_orchestration",
    "get_dtype_name",
    "get_element_size",
    "make_tensor_arg",
    "scalar_to_uint64",
    "torch_dtype_to_datatype",
]
