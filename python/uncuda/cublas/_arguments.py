"""Turns users' arguments into what the C++ takes, or into a `ValidationError`."""

from __future__ import annotations

import ctypes
import operator
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import SupportsIndex, TypeVar

from uncuda import _probe
from uncuda.exceptions import ValidationError

from ._constants import CUBLAS_OP_N

Values = Iterable[float] | None
Pointer = int | ctypes.c_void_p | None
_T = TypeVar("_T")


class WorkspacePointer(ctypes.c_void_p):
    """An address that knows its memory, so that a use of it can be checked."""

    owner: _probe.CublasObject


@contextmanager
def validating() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValidationError(str(error)) from None


def instance(name: str, value: object, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise ValidationError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    return value


def integer(name: str, value: SupportsIndex, bits: int = 63, signed: bool = False) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ValidationError(f"{name} must be an integer, not {value!r}") from None
    if not (-(1 << bits) if signed else 0) <= number < 1 << bits:
        raise ValidationError(f"{name} is out of range: {number}")
    return number


def _floats(name: str, values: Iterable[float]) -> bytes:
    if isinstance(values, bytes | bytearray):
        if len(values) % 4:
            raise ValidationError(f"{name} has {len(values)} bytes, which are not float32 values")
        return bytes(values)
    try:
        # The order of a nested sequence would be a guess.
        if getattr(values, "ndim", 1) == 1:
            return array("f", values).tobytes()
    except (TypeError, OverflowError):
        pass
    raise ValidationError(f"{name} must be a flat sequence of numbers, column by column")


def factors(alpha: float, beta: float) -> tuple[float, float]:
    try:
        return float(alpha), float(beta)
    except (TypeError, ValueError, OverflowError):
        raise ValidationError(f"alpha and beta must be numbers, not {alpha, beta}") from None


def address(name: str, pointer: Pointer) -> int:
    if pointer is None:
        return 0
    if isinstance(pointer, ctypes.c_void_p):
        return pointer.value or 0
    return integer(name, pointer, bits=64)


def memory(name: str, pointer: Pointer) -> int | _probe.CublasObject:
    return pointer.owner if isinstance(pointer, WorkspacePointer) else address(name, pointer)


def shape(name: str, rows: int, cols: int, ld: int, data_type: int) -> _probe.CublasShape:
    with validating():
        return _probe.CublasShape.checked(
            str(name),
            integer(f"{name}.rows", rows),
            integer(f"{name}.cols", cols),
            integer(f"{name}.ld", ld),
            integer(f"{name}.data_type", data_type, bits=31),
        )


def matrix(
    name: str, values: Values, pointer: Pointer, stride: int | None, operation: int = CUBLAS_OP_N
) -> _probe.CublasMatrix:
    if values is not None and pointer is not None:
        raise ValidationError(f"give {name} or {name}_ptr, not both")
    return _probe.CublasMatrix(
        None if pointer is None else memory(f"{name}_ptr", pointer),
        b"" if values is None else _floats(name, values),
        None if stride is None else integer(f"ld{name}", stride),
        integer(f"trans{name}", operation, bits=31),
    )
