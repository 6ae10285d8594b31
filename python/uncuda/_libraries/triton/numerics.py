"""Makes Triton's interpreter compute what a GPU would.

It keeps bfloat16 in NumPy's uint16 and does arithmetic on the bits, drops the carry when it
rounds to a narrower float, and leaves float arguments as weakly typed Python numbers.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from uncuda._backends.target import Target
from uncuda._base.journal import Journal

_FORMATS = {
    "fp64": torch.float64,
    "fp32": torch.float32,
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "fp8e4nv": torch.float8_e4m3fn,
    "fp8e5": torch.float8_e5m2,
    "fp8e4b8": torch.float8_e4m3fnuz,
    "fp8e5b16": torch.float8_e5m2fnuz,
}
_BITS = {1: torch.uint8, 2: torch.uint16, 4: torch.uint32, 8: torch.uint64}

Function = Callable[..., Any]


def _convert(data: Any, source: Any, result: Any) -> Any:
    """Round to nearest even, and return the bits. Eight-bit floats saturate, as on a GPU."""
    values = torch.from_numpy(np.array(data, order="C").reshape(-1)).view(source)
    if result.itemsize == 1:
        limit = torch.finfo(result).max
        values = values.float().clamp(-limit, limit)
    return values.to(result).view(_BITS[result.itemsize]).numpy().reshape(np.shape(data))


class _Repairs:
    """Each public method returns the repair of one of the interpreter's functions."""

    def __init__(self, interpreter: Any, target: Target) -> None:
        self._handle = interpreter.TensorHandle
        self._tl = interpreter.tl
        self._ir = interpreter._ir
        self._target = target

    def _retyped(self, tensor: Any, handle: Any) -> Any:
        tl, shape = self._tl, list(tensor.shape)
        return tl.tensor(handle, tl.block_type(handle.dtype, shape) if shape else handle.dtype)

    def _is_bfloat16(self, value: Any) -> bool:
        handle = getattr(value, "handle", value)
        return isinstance(handle, self._handle) and handle.dtype.scalar == self._tl.bfloat16

    def _widen(self, value: Any) -> Any:
        if not self._is_bfloat16(value):
            return value
        if isinstance(value, self._tl.tensor):
            return self._retyped(value, self._widen(value.handle))
        data = _convert(value.data, torch.bfloat16, torch.float32).view(np.float32)
        return self._handle(data, self._tl.float32)

    def _narrow(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(self._narrow, value))
        if isinstance(value, self._tl.tensor):
            is_float = value.handle.data.dtype == np.float32
            return self._retyped(value, self._narrow(value.handle)) if is_float else value
        if value.data.dtype != np.float32:
            return value
        return self._handle(_convert(value.data, torch.float32, torch.bfloat16), self._tl.bfloat16)

    def arithmetic(self, original: Function) -> Function:
        def compute(*args: Any, **kwargs: Any) -> Any:
            if not any(map(self._is_bfloat16, args)):
                return original(*args, **kwargs)
            return self._narrow(original(*map(self._widen, args), **kwargs))

        return compute

    def comparison(self, original: Function) -> Function:
        """It leaves booleans under their operands' type, and a splat then makes numbers of them."""

        def compute(*args: Any) -> Any:
            result = original(*args)
            is_boolean = result.data.dtype == np.bool_
            return self._handle(result.data, self._tl.int1) if is_boolean else result

        return compute

    def dot(self, original: Function) -> Function:
        """The result has the accumulator's type, which is never bfloat16."""
        return lambda *args: original(*map(self._widen, args))

    def cast(self, original: Function) -> Function:
        def cast(builder: Any, source: Any, kind: Any) -> Any:
            source = self._widen(source)
            if kind.scalar != self._tl.bfloat16:
                return original(builder, source, kind)
            return self._narrow(self._handle(source.data.astype(np.float32), self._tl.float32))

        return cast

    def conversion(self, original: Function) -> Function:
        def convert(data: Any, source: Any, result: Any, rounding: Any) -> Any:
            is_known = source.name in _FORMATS and result.name in _FORMATS
            if not is_known or rounding == self._ir.ROUNDING_MODE.RTZ:
                return original(data, source, result, rounding)
            return _convert(data, _FORMATS[source.name], _FORMATS[result.name])

        return convert

    def atomic(self, original: Function) -> Function:
        def update(builder: Any, op: Any, pointers: Any, values: Any, mask: Any, *rest: Any) -> Any:
            if op != self._ir.ATOMIC_OP.FADD or not self._is_bfloat16(values):
                return original(builder, op, pointers, values, mask, *rest)
            previous = np.zeros(pointers.data.shape, np.uint16)
            # One by one, because lanes may share an address.
            for lane in map(tuple, np.argwhere(np.broadcast_to(mask.data, previous.shape))):
                cell = ctypes.c_uint16.from_address(int(pointers.data[lane]))
                previous[lane] = cell.value
                terms = (np.array([bits], np.uint16) for bits in (cell.value, values.data[lane]))
                total = builder.create_fadd(*(self._handle(term, values.dtype) for term in terms))
                cell.value = total.data.item()
            return self._handle(previous, self._tl.bfloat16)

        return update

    def atomic_operands(self, original: Function) -> Function:
        """Its atomics ignore strides, and so would read past an operand that is broadcast."""

        def dense(value: Any) -> Any:
            is_tensor = isinstance(getattr(value, "data", None), np.ndarray)
            return self._handle(value.data.copy(order="C"), value.dtype) if is_tensor else value

        return lambda builder, *operands: original(builder, *map(dense, operands))

    def descriptor_load(self, original: Function) -> Function:
        def load(builder: Any, descriptor: Any, *args: Any, **kwargs: Any) -> Any:
            kind = descriptor.base.dtype.element_ty
            padding = getattr(getattr(descriptor, "padding", None), "name", None)
            if padding == "PAD_NAN" and not kind.is_fp16() and kind.primitive_bitwidth <= 16:
                raise self._target.unsupported(
                    f"NaN padding in a Triton descriptor of {kind}", "Use a masked `tl.load`."
                )
            return original(builder, descriptor, *args, **kwargs)

        return load

    def constant(self) -> Function:
        """Older releases cannot make a bfloat16 constant."""
        return lambda builder, value: self._narrow(builder.get_fp32(value))

    def loop_bounds(self, original: Function) -> Function:
        """Older releases call `int` on an array of one element, which NumPy 2.4 refuses."""

        def patch(tensor_class: Any, *args: Any) -> None:
            original(tensor_class, *args)
            tensor_class.__index__ = lambda tensor: int(tensor.handle.data.item())

        return patch

    def argument(self, original: Function) -> Function:
        def convert(value: Any) -> Any:
            if not isinstance(value, float):
                return original(value)
            kind = self._tl.float32
            return self._tl.tensor(self._handle(np.array([value], np.float32), kind), kind)

        return convert


def install(interpreter: Any, target: Target, journal: Journal) -> None:
    repairs, builder = _Repairs(interpreter, target), interpreter.InterpreterBuilder
    for owner, names, repair in (
        (builder, "binary_op", repairs.comparison),
        (builder, "unary_op binary_op ternary_op create_fma", repairs.arithmetic),
        (interpreter.ReduceOps, "sum min_max", repairs.arithmetic),
        (interpreter.ScanOps, "cumsum cumprod", repairs.arithmetic),
        (builder, "create_dot", repairs.dot),
        (builder, "cast_impl", repairs.cast),
        (builder, "create_atomic_rmw", repairs.atomic),
        (builder, "create_atomic_rmw create_atomic_cas", repairs.atomic_operands),
        (builder, "create_descriptor_load", repairs.descriptor_load),
        (interpreter, "_convert_float", repairs.conversion),
        (interpreter, "_patch_lang_tensor", repairs.loop_bounds),
        (interpreter, "_implicit_cvt", repairs.argument),
    ):
        for name in names.split():
            journal.set(owner, name, repair(getattr(owner, name)))
    if not hasattr(builder, "get_bf16"):
        journal.set(builder, "get_bf16", repairs.constant())
