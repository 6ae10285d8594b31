"""Arrays to give to kernels and to read back. Each is a tensor, and none computes."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
import torch

from uncuda._sim import array_interface
from uncuda._tables.packages import describe_missing

from .._missing import refuse_member
from .cuda.device import Device, current, virtual_gpu
from .cuda.memory import MemoryPointer, UnownedMemory

_OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"


def _torch_type(dtype: Any) -> Any:
    return array_interface.dtype_of(np.dtype(float if dtype is None else dtype).str)


def _shape(shape: Any) -> tuple[int, ...]:
    return tuple(map(int, shape if np.iterable(shape) else [shape]))


def _check_order(order: str | None) -> None:
    if order not in (None, "C", "c", "K", "k"):
        raise virtual_gpu().unsupported(f"CuPy's order={order!r}", "Transpose a torch tensor.")


class ndarray:
    def __init__(
        self,
        shape: Any,
        dtype: Any = float,
        memptr: MemoryPointer | None = None,
        strides: tuple[int, ...] | None = None,
        order: str = "C",
    ) -> None:
        _check_order(order)
        if memptr is None:
            self._tensor = torch.empty(_shape(shape), dtype=_torch_type(dtype), device=current())
            return
        interface = {"shape": _shape(shape), "typestr": np.dtype(dtype).str, "strides": strides}
        interface["data"] = memptr.ptr, False
        self._tensor = array_interface.tensor_over(interface, memptr, current())

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return array_interface.describe(self._tensor)

    @property
    def data(self) -> MemoryPointer:
        return MemoryPointer(UnownedMemory(self._tensor.data_ptr(), self.nbytes, self), 0)

    @property
    def device(self) -> Device:
        return Device(self._tensor.device.index)

    @property
    def dtype(self) -> Any:
        return np.dtype(self.__cuda_array_interface__["typestr"])

    @property
    def flags(self) -> Any:
        return SimpleNamespace(c_contiguous=self._tensor.is_contiguous())

    shape = property(lambda self: tuple(self._tensor.shape))
    strides = property(lambda self: tuple(self.itemsize * each for each in self._tensor.stride()))
    size = property(lambda self: self._tensor.numel())
    ndim = property(lambda self: self._tensor.ndim)
    itemsize = property(lambda self: self._tensor.itemsize)
    nbytes = property(lambda self: self._tensor.nbytes)

    def get(self) -> Any:
        return self._tensor.cpu().numpy()

    def set(self, arr: Any) -> None:
        self[...] = arr

    def fill(self, value: Any) -> None:
        self[...] = value

    def item(self) -> Any:
        return self._tensor.item()

    def copy(self) -> ndarray:
        return _holding(self._tensor.clone(memory_format=torch.contiguous_format))

    def astype(self, dtype: Any, *, copy: bool = True) -> ndarray:
        return _holding(self._tensor.to(_torch_type(dtype), copy=copy))

    def reshape(self, *shape: Any) -> ndarray:
        return _holding(self._tensor.reshape(*shape))

    def ravel(self) -> ndarray:
        return _holding(self._tensor.contiguous().view(-1))

    def toDlpack(self) -> Any:
        return torch.utils.dlpack.to_dlpack(self._tensor)

    def __dlpack__(self, **options: Any) -> Any:
        return self.toDlpack()

    def __dlpack_device__(self) -> Any:
        return self._tensor.__dlpack_device__()

    def __getitem__(self, key: Any) -> ndarray:
        return _holding(self._tensor[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._tensor[key] = asarray(value, self.dtype)._tensor

    def __len__(self) -> int:
        return len(self._tensor)

    def __bool__(self) -> bool:
        return bool(self._tensor)

    def __int__(self) -> int:
        return int(self._tensor)

    def __float__(self) -> float:
        return float(self._tensor)

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A CuPy array does not turn into NumPy's by itself; call its get()")

    def __repr__(self) -> str:
        return repr(self.get())

    def __getattr__(self, name: str) -> Any:
        refuse_member("cupy.ndarray", name)


def _refuse_arithmetic(*operands: Any) -> NoReturn:
    raise TypeError(describe_missing("cupy.ndarray's arithmetic"))


for _name in _OPERATORS.split():
    setattr(ndarray, f"__{_name}__", _refuse_arithmetic)
    setattr(ndarray, f"__r{_name}__", _refuse_arithmetic)
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert"):
    setattr(ndarray, f"__{_name}__", _refuse_arithmetic)


def _holding(tensor: Any) -> ndarray:
    made = ndarray.__new__(ndarray)
    made._tensor = tensor
    return made


def asarray(a: Any, dtype: Any = None, order: str | None = None) -> ndarray:
    """It shares the memory of what is on the device already."""
    _check_order(order)
    device = current()
    if isinstance(a, ndarray):
        tensor = a._tensor
    elif hasattr(a, "__cuda_array_interface__"):
        tensor = torch.as_tensor(a).detach()
    else:
        tensor = torch.from_numpy(np.array(a, dtype, order="C"))
    tensor = tensor.to(device, tensor.dtype if dtype is None else _torch_type(dtype))
    return _holding(tensor.contiguous() if order in ("C", "c") else tensor)


def array(obj: Any, dtype: Any = None, copy: bool = True, order: str = "K") -> ndarray:
    shared = asarray(obj, dtype, order)
    return _holding(shared._tensor.clone()) if copy else shared


def ascontiguousarray(a: Any, dtype: Any = None) -> ndarray:
    return _holding(torch.atleast_1d(asarray(a, dtype, "C")._tensor))


def asnumpy(a: Any) -> Any:
    return asarray(a).get() if hasattr(a, "__cuda_array_interface__") else np.asarray(a)


def from_dlpack(array: Any) -> ndarray:
    return asarray(torch.from_dlpack(array))


fromDlpack = from_dlpack


def empty(shape: Any, dtype: Any = float, order: str = "C") -> ndarray:
    return ndarray(shape, dtype, order=order)


def zeros(shape: Any, dtype: Any = float, order: str = "C") -> ndarray:
    made = empty(shape, dtype, order)
    made._tensor.zero_()
    return made


def empty_like(a: Any, dtype: Any = None) -> ndarray:
    return _holding(torch.empty_like(asarray(a, dtype)._tensor))


def zeros_like(a: Any, dtype: Any = None) -> ndarray:
    return _holding(torch.zeros_like(asarray(a, dtype)._tensor))
