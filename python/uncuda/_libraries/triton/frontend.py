"""Gets a kernel's typed IR from the user's own Triton, which needs no GPU for that.

All of this is private to Triton, so it is used only with the releases that have been tested.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import triton
from triton.runtime import jit

from ..versions import warning_for

#: The options of a launch that a kernel or its `metadata` shows.
OPTIONS = ("debug", "sanitize_overflow", "enable_fp_fusion", "num_warps", "num_stages")
# It has fp8, and its tensor descriptors become plain loads and stores.
_CAPABILITY = 89


def is_known() -> bool:
    return warning_for("triton", triton.__version__) is None


@functools.cache
def _backend(capability: int = _CAPABILITY) -> Any:
    from triton.backends.compiler import GPUTarget

    return triton.compiler.make_backend(GPUTarget("cuda", capability, 32))


def binder(kernel: Any) -> Callable[..., Any]:
    """It takes a launch's arguments, and gives them by name, their kinds, and the options."""
    return jit.create_function_from_signature(kernel.signature, kernel.params, _backend())


@functools.cache
def _option_names() -> set[str]:
    return set(vars(_backend().parse_options({"enable_fp_fusion": True})))


def check_options(given: Mapping[str, Any]) -> None:
    for name in given.keys() - _option_names():
        raise KeyError(f"Keyword argument {name} was specified but unrecognised")


def leaves(kinds: Any, values: Any, path: tuple[int, ...] = ()) -> Iterator[tuple[Any, str, Any]]:
    """The path, kind and value of each argument, and of each item of a tuple."""
    for at, (kind, value) in enumerate(zip(kinds, values, strict=True)):
        if isinstance(kind, tuple):
            yield from leaves(kind, value, (*path, at))
        else:
            yield (*path, at), kind, value


def module_of(
    kernel: Any,
    kinds: tuple[Any, ...],
    arguments: Mapping[str, Any],
    given: Mapping[str, Any],
    card: tuple[int, int] | None,
) -> tuple[str, Any]:
    """Returns it in MLIR's generic form, with Triton's options. Raises Triton's errors.

    Given a card's capability, it keeps to that card's types and least sizes.
    """
    from triton._C.libtriton import ir

    backend = _backend(min(10 * card[0] + card[1], _CAPABILITY) if card else _CAPABILITY)
    # Left to itself, Triton 3.9 warns of a default that is to change.
    fuses = {"enable_fp_fusion": triton.knobs.language.default_fp_fusion}
    options = backend.parse_options({**fuses, **given})
    every = leaves(kinds, arguments.values())
    constants = {path: value for path, kind, value in every if kind == "constexpr"}
    source = triton.compiler.ASTSource(kernel, dict(zip(arguments, kinds, strict=True)), constants)
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    helpers = backend.get_codegen_implementation(options)
    helpers |= {} if card else {"min_dot_size": lambda *_: (1, 1, 1)}
    target = [backend.target] if "target" in inspect.signature(source.make_ir).parameters else []
    module = source.make_ir(*target, options, helpers, backend.get_module_map(), context)
    backend.make_ttir(module, {}, options, _CAPABILITY)
    # MLIR prints the generic form only of what is invalid, as is a module with such an attribute.
    module.set_attr("generic", ir.builder(context).get_int32_attr(0))
    return module.str(), options
