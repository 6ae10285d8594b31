"""`__cuda_array_interface__` on the virtual GPU, whose addresses are the host's."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch

from uncuda import _core
from uncuda._base.journal import Journal

from .streams import resolve

_NAME = "__cuda_array_interface__"
_ORDER = "<" if sys.byteorder == "little" else ">"
_KINDS = {
    torch.bool: "b",
    torch.bfloat16: "V",
    **dict.fromkeys((torch.float16, torch.float32, torch.float64), "f"),
    **dict.fromkeys((torch.complex64, torch.complex128), "c"),
    **dict.fromkeys((torch.int8, torch.int16, torch.int32, torch.int64), "i"),
    **dict.fromkeys((torch.uint8, torch.uint16, torch.uint32, torch.uint64), "u"),
}
_TYPE_STRINGS = {
    dtype: f"{'|' if dtype.itemsize == 1 else _ORDER}{kind}{dtype.itemsize}"
    for dtype, kind in _KINDS.items()
}
_TYPES = {text[1:]: dtype for dtype, text in _TYPE_STRINGS.items()}


def dtype_of(type_string: str) -> Any:
    if type_string[1:] not in _TYPES or type_string[0] not in f"|={_ORDER}":
        raise TypeError(f"torch has no dtype for an array of {type_string!r}")
    return _TYPES[type_string[1:]]


def describe(tensor: Any) -> dict[str, Any]:
    if tensor.layout is not torch.strided:
        raise AttributeError(f"Can't get {_NAME} on sparse type; use Tensor.to_dense() first")
    if tensor.requires_grad:
        raise RuntimeError(f"Can't get {_NAME} on Variable that requires grad; use var.detach()")
    strides = tuple(stride * tensor.itemsize for stride in tensor.stride())
    return {
        "typestr": _TYPE_STRINGS[tensor.dtype],
        "shape": tuple(tensor.shape),
        "strides": None if tensor.is_contiguous() else strides,
        "data": (tensor.data_ptr() if tensor.numel() else 0, False),
        "version": 2,
    }


def tensor_over(interface: dict[str, Any], owner: Any, device: Any) -> Any:
    """It shares the memory, and keeps `owner` alive."""
    if missing := {"shape", "typestr", "data"} - interface.keys():
        raise TypeError(f"attribute `{min(missing)}` must exist")
    dtype, shape = dtype_of(interface["typestr"]), tuple(interface["shape"])
    address, is_read_only = interface["data"]
    if is_read_only:
        raise TypeError("the read only flag is not supported, should always be False")
    strides = interface.get("strides")
    if strides is None:
        strides = torch.empty(shape, device="meta").stride()
    elif any(stride < 0 or stride % dtype.itemsize for stride in strides):
        raise ValueError("an array's strides must be multiples of its elements' size, from 0 up")
    else:
        strides = [stride // dtype.itemsize for stride in strides]
    last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    size = (last + 1) * dtype.itemsize if all(shape) else 0
    storage = torch._C._construct_storage_from_data_pointer(address, device, size)
    storage._uncuda_owner = owner
    return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, shape, strides)


def _from_array(function: Callable[..., Any], array: Any, *args: Any, **kwargs: Any) -> Any:
    """An address does not tell its device. Unless the array does, it is the one that is wanted."""
    wanted = torch.device("cpu" if kwargs.get("device") is None else kwargs["device"])
    kind, index = getattr(array, "__dlpack_device__", lambda: (None, None))()
    is_told = kind == torch.utils.dlpack.DLDeviceType.kDLExtDev
    device = resolve(index if is_told else wanted if wanted.type == "sim" else None)
    return function(tensor_over(getattr(array, _NAME), array, device), *args, **kwargs)


def install(journal: Journal) -> None:
    original = getattr(torch.Tensor, _NAME).fget

    def interface(tensor: Any) -> dict[str, Any]:
        return describe(tensor) if tensor.device.type == "sim" else original(tensor)

    journal.set(torch.Tensor, _NAME, property(interface))
    journal.on_undo(_core.restore_tensor_makers)
    functions = torch._C._VariableFunctions
    makers = [functions.as_tensor, functions.asarray, functions.tensor]
    _core.divert_cuda_arrays(makers, torch.Tensor, _from_array)
