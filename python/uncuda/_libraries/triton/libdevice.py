"""libdevice's functions for Triton's interpreter, in which they return None or fail."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import torch

from uncuda._backends.target import Target
from uncuda._base.journal import Journal

_MODULES = ("triton.language.extra.libdevice", "triton.language.extra.cuda.libdevice")
_AS_IN_TORCH = """
    abs acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc erfinv exp exp2
    expm1 floor fmod hypot isinf isnan lgamma log log10 log1p log2 nextafter pow rsqrt signbit sin
    sinh sqrt tan tanh trunc
""".split()  # noqa: SIM905
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in _AS_IN_TORCH},
    **{
        f"fast_{name}f": getattr(torch, name)
        for name in ("sin", "cos", "tan", "tanh", "exp", "log", "log2", "log10", "pow")
    },
    **dict.fromkeys(("rint", "nearbyint"), torch.round),
    **dict.fromkeys(("div_rn", "fast_dividef"), torch.div),
    **dict.fromkeys(("finitef", "isfinited"), torch.isfinite),
    "llrint": lambda x: x.round().long(),
    # Halves go away from zero.
    "round": lambda x: torch.where(x.frac().abs() == 0.5, x.trunc() + x.sign(), x.round()),
}


def _evaluate(name: str, target: Target, *operands: Any) -> Any:
    if name not in _FUNCTIONS:
        raise target.unsupported(
            f"Triton's libdevice.{name}", "Write it with the functions of `triton.language`."
        )
    interpreter = sys.modules["triton.runtime.interpreter"]
    tl = interpreter.tl
    tensors = [interpreter.interpreter_semantic.to_tensor(operand) for operand in operands]
    arrays = [
        (each.to(tl.float32) if each.dtype.is_bf16() else each).handle.data for each in tensors
    ]
    result = _FUNCTIONS[name](*(torch.from_numpy(array.copy()) for array in arrays))
    kind = tl.int1 if result.dtype is torch.bool else getattr(tl, str(result.dtype).split(".")[1])
    handle = interpreter.TensorHandle(result.numpy(), kind)
    is_block = any(tensor.type.is_block() for tensor in tensors)
    return tl.tensor(handle, tl.block_type(kind, list(result.shape)) if is_block else kind)


def _patch(name: str, target: Target, journal: Journal, is_interpreted: Callable[[], bool]) -> None:
    module = sys.modules[name]
    for member, function in inspect.getmembers(module, inspect.isfunction):
        if function.__module__ == name and not member.startswith("_"):
            journal.set(module, member, _stand_in(function, target, is_interpreted))


def _stand_in(
    function: Callable[..., Any], target: Target, is_interpreted: Callable[[], bool]
) -> Callable[..., Any]:
    """A true function, since Triton checks what kind of globals a kernel uses."""

    @functools.wraps(function)
    def evaluate(*operands: Any, **options: Any) -> Any:
        if is_interpreted():
            return _evaluate(function.__name__, target, *operands)
        return function(*operands, **options)

    return evaluate


def install(target: Target, journal: Journal, is_interpreted: Callable[[], bool]) -> None:
    for name in _MODULES:
        journal.when_imported(
            name, functools.partial(_patch, name, target, journal, is_interpreted)
        )
