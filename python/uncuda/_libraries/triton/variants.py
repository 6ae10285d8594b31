"""Finds or makes the variant of a `@triton.jit` function that a launch needs, and runs it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import torch
import triton
from torch.utils._python_dispatch import _disable_current_modes
from triton.compiler import errors

from uncuda import _kernels
from uncuda._backends.target import Target
from uncuda._tables.backends import Backend
from uncuda.exceptions import BuildError

from . import capturing, frontend
from .arguments import skip, tensor_in
from .compiling import NativeKernel
from .interpreting import language_lock


class NotCompiled(Exception):
    """Says why the interpreter must run a kernel. Its cause is the error, if that fails too."""


class UnknownRelease(NotCompiled):
    pass


class Variant:
    """What a launch and `warmup` return. A CPU sets no limit on registers or shared memory."""

    n_regs = 1
    n_spills = 0

    def __init__(self, name: str, kinds: tuple[Any, ...], module: str, options: Any) -> None:
        self.name = name
        self.asm = {"ttir": module}
        self.metadata = SimpleNamespace(**vars(options), name=name, shared=1)
        self.kinds = kinds
        #: Is set by the launch that returns it.
        self.relaunch: Callable[[Any, Any], None]
        self.native = NativeKernel(module, options.enable_fp_fusion)

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        """It takes every argument in order, with or without the constants at the end."""
        return lambda *args, stream=None: self.relaunch(grid, args)

    def _init_handles(self) -> None:
        """Programs call it before they read `n_regs`."""


class _Variants:
    def __init__(self, kernel: Any) -> None:
        self.bind = frontend.binder(kernel)
        self.made: dict[Any, Variant | NotCompiled] = {}


def _spelled(constant: Any) -> Any:
    """Tells apart what is equal to Python, as are 1 and True, and functions with one name."""
    constant = constant.value if isinstance(constant, triton.language.constexpr) else constant
    if isinstance(constant, tuple | list):
        return type(constant), *map(_spelled, constant)
    if isinstance(constant, triton.JITFunction):
        return constant.cache_key
    return constant if callable(constant) else repr(constant)


def _make(kernel: Any, kinds: Any, arguments: Any, options: Any) -> Variant | NotCompiled:
    try:
        with language_lock:
            module, parsed = frontend.module_of(kernel, kinds, arguments, options)
        return Variant(kernel.fn.__name__, kinds, module, parsed)
    except errors.CompilationError as error:
        root: BaseException = error
        while root.__cause__ is not None:
            root = root.__cause__
        if isinstance(root, errors.CompileTimeAssertionFailure):
            raise
        said = str(getattr(root, "error_message", None) or root).strip().partition("\n")[0]
        failure, cause = NotCompiled(f"Triton's own compiler refuses it ({said})"), error
    except _kernels.UnsupportedTriton as error:
        failure, cause = NotCompiled(f"uncuda cannot compile {error}"), None
    except BuildError as error:
        said = next((line for line in str(error).splitlines() if "error: " in line), str(error))
        failure, cause = NotCompiled(said.rpartition("error: ")[2]), None
    failure.__cause__ = cause
    return failure


def find(kernel: Any, args: Any, kwargs: Any) -> tuple[Variant, dict[str, Any]]:
    """Returns it, and the arguments by name. Raises NotCompiled."""
    if (variants := vars(kernel).get("_uncuda_variants")) is None:
        if not frontend.is_known():
            raise UnknownRelease(f"uncuda does not know Triton {triton.__version__}")
        variants = kernel._uncuda_variants = _Variants(kernel)
    try:
        arguments, specialization, given = variants.bind(*args, **kwargs)
    except TypeError as error:
        raise NotCompiled(f"Triton's own compiler refuses its arguments ({error})") from error
    options = {name: given[name] for name in frontend.OPTIONS if given.get(name) is not None}
    options["debug"] = bool(options.get("debug", kernel.debug) or triton.knobs.runtime.debug)
    kinds = tuple(kind for kind, _ in specialization)
    every = frontend.leaves(kinds, arguments.values())
    constants = [_spelled(value) for _, kind, value in every if kind == "constexpr"]
    key = (kernel.cache_key, kinds, *constants, *options.items())
    if (variant := variants.made.get(key)) is None:
        variant = variants.made[key] = _make(kernel, kinds, arguments, options)
    if isinstance(variant, NotCompiled):
        raise variant.with_traceback(None)
    for (name, _), (value, namespace) in kernel.used_global_vals.items():
        if namespace.get(name, value) != value:
            raise RuntimeError(f"the global {name} has changed since {variant.name} was compiled")
    return variant, arguments


def _parameters(kinds: tuple[Any, ...], arguments: Sequence[Any]) -> Iterator[Any]:
    for _, kind, value in frontend.leaves(kinds[: len(arguments)], arguments):
        if kind.startswith("tensordesc"):
            # Later releases have added these.
            padding = [value.padding == "nan"] if hasattr(value, "padding") else []
            rounding = [value.round_f32_to_tf32] if hasattr(value, "round_f32_to_tf32") else []
            layout = (*value.shape, *value.strides)
            yield from (value.base, *layout, *padding, *rounding, *layout)
        elif kind != "constexpr":
            yield value


def _run_on_copies(native: NativeKernel, grid: Sequence[int], values: Sequence[Any]) -> None:
    """For a device whose memory is not the host's."""
    copies: dict[int, tuple[Any, Any]] = {}

    def copy_of(tensor: Any) -> tuple[Any, Any]:
        storage = tensor.untyped_storage()
        if storage._cdata not in copies:
            copies[storage._cdata] = storage, storage.cpu()
        return copies[storage._cdata]

    tensors = [tensor_in(value) for value in values]
    addresses = [
        value
        if each is None
        else copy_of(each)[1].data_ptr() + each.storage_offset() * each.itemsize
        for value, each in zip(values, tensors, strict=True)
    ]
    native.launch(grid, addresses)
    written = (copy_of(tensors[at]) for at in native.written if tensors[at] is not None)
    for storage, copy in {id(pair): pair for pair in written}.values():
        storage.copy_(copy)


def launch(target: Target, variant: Variant, grid: Any, arguments: Sequence[Any]) -> None:
    sizes = [int(size) for size in grid]
    if not 1 <= len(sizes) <= 3 or max(sizes) >= 2**31:
        raise ValueError(f"{sizes} is no grid for {variant.name}")
    if min(sizes) <= 0:
        return
    sizes += [1] * (3 - len(sizes))
    native, values = variant.native, list(_parameters(variant.kinds, arguments))
    in_place = target.is_host or target.record.backend is Backend.SIM
    run = native.launch if in_place else functools.partial(_run_on_copies, native)
    if target.options.no_compute:
        skip(values)
    elif torch.cuda.is_current_stream_capturing():
        written = None if native.writes_anywhere else [values[at] for at in native.written]
        capturing.launch(target, functools.partial(run, sizes), values, written)
    elif in_place:
        run(sizes, values)
    else:
        with _disable_current_modes():
            run(sizes, values)
