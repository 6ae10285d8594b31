"""Turning tensors and numbers into arguments. Neither torch nor NumPy is imported for it."""

from __future__ import annotations

import ctypes
import functools
import struct
import sys
from typing import Any

from uncuda._tasks import ContinuousTensor, DataType


@functools.cache
def _torch_dtypes() -> dict[Any, DataType]:
    import torch

    return {
        getattr(torch, name.lower()): dtype
        for name, dtype in DataType.__members__.items()
        if dtype is not DataType.UINT64
    }


def torch_dtype_to_datatype(dt: Any) -> DataType:
    """Return the namesake of a torch dtype, or raise KeyError."""
    return _torch_dtypes()[dt]


def _is_in_host_memory(tensor: Any) -> bool:
    if tensor.is_cpu:
        return True
    from uncuda._sim import native

    # An activation changes what `device` and `is_cpu` say, but not the dispatch keys.
    core = sys.modules["torch"]._C
    keys = core._dispatch_keys(tensor)
    return keys.has(core.DispatchKey.CPU) or (
        keys.has(core.DispatchKey.PrivateUse1) and native.SimLibrary.is_registered
    )


def _describe_tensor(tensor: Any) -> ContinuousTensor:
    dtype = _torch_dtypes().get(tensor.dtype)
    if dtype is None:
        raise ValueError(f"Unsupported tensor dtype for ContinuousTensor: {tensor.dtype}")
    if not _is_in_host_memory(tensor):
        raise ValueError(f"the tensor must be in CPU memory, but is on {tensor.device}")
    is_strided = tensor.layout is sys.modules["torch"].strided and not tensor.is_nested
    if not is_strided or not tensor.is_contiguous() or tensor.is_neg():
        raise ValueError("the tensor must be dense and contiguous; pass a contiguous copy")
    # The storage too, since a tensor can be given another.
    owner = (tensor, tensor.untyped_storage())
    return ContinuousTensor._make_owning(tensor.data_ptr(), tensor.shape, dtype, owner, False)


def _describe_array(array: Any) -> ContinuousTensor:
    dtype = DataType.__members__.get(array.dtype.name.upper())
    if dtype is None or not array.dtype.isnative:
        raise ValueError(f"Unsupported array dtype for ContinuousTensor: {array.dtype}")
    if not array.flags.c_contiguous or not array.flags.aligned:
        raise ValueError("the array must be C-contiguous and aligned; pass a contiguous copy")
    is_read_only = not array.flags.writeable
    return ContinuousTensor._make_owning(array.ctypes.data, array.shape, dtype, array, is_read_only)


def make_tensor_arg(tensor: Any) -> ContinuousTensor:
    """Describe a contiguous CPU or `sim` tensor, or a NumPy array, without copying it.

    The descriptor keeps it alive, and so does every list of arguments that it is added to.
    That of a read-only array is read-only.
    """
    if isinstance(tensor, getattr(sys.modules.get("torch"), "Tensor", ())):
        return _describe_tensor(tensor)
    if isinstance(tensor, getattr(sys.modules.get("numpy"), "ndarray", ())):
        return _describe_array(tensor)
    raise TypeError(f"expected a torch tensor or a NumPy array, not {type(tensor).__name__}")


def scalar_to_uint64(value: Any) -> int:
    """Return the bits that a kernel receives. A Python float is passed as binary32."""
    if isinstance(value, float):
        value = ctypes.c_float(value)
    if isinstance(value, ctypes.c_float):
        return struct.unpack("I", bytes(value))[0]
    if isinstance(value, ctypes.c_double):
        return struct.unpack("Q", bytes(value))[0]
    if isinstance(value, ctypes.c_char | ctypes.c_wchar):
        return ord(value.value)
    if isinstance(value, ctypes._SimpleCData):
        value = value.value or 0
    return int(value) % 2**64
