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
from uncuda._base.settings import Options
from uncuda._tables.backends import Backend
from uncuda.exceptions import BuildError

from . import capturing, frontend
from .arguments import skip, tensor_in
from .compiling import NativeKernel
from .interpreting import language_lock


class NotCompiled(Exception):
    """Says why the interpreter must run a kernel."""

    def raise_if_at_fault(self) -> None:
        """Raises the error that the kernel would give on a GPU, if there is one."""


class Refused(NotCompiled):
    """By Triton's own compiler. Its error is not kept, since that would keep tensors alive."""

    def __init__(self, reason: str, compile_again: Callable[[], object]) -> None:
        super().__init__(f"Triton's own compiler refuses it ({reason})")
        self._compile_again = compile_again

    def raise_if_at_fault(self) -> None:
        self._compile_again()


class UnknownRelease(NotCompiled):
    pass


class Variant:
    """What a launch and `warmup` return. A CPU sets no limit on registers or shared memory."""

    n_regs = 1
    n_spills = 0

    def __init__(
        self, name: str, kinds: tuple[Any, ...], module: str, options: Any, is_watched: bool
    ) -> None:
        self.name = name
        self.asm = {"ttir": module}
        self.metadata = SimpleNamespace(**vars(options), name=name, shared=1)
        self.kinds = kinds
        #: Is set by the launch that returns it.
        self.relaunch: Callable[[Any, Any], None]
        self.native = NativeKernel(module, options.enable_fp_fusion, is_watched)

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        """It takes every argument in order, with or without the constants at the end."""
        return lambda *args, stream=None: self.relaunch(grid, args)

    def _init_handles(self) -> None:
        """Programs call it before they read `n_regs`."""


class _Variants:
    def __init__(self, kernel: Any) -> None:
        self.bind = frontend.binder(kernel)
        #: Or why it could not be made, and whether that was Triton's doing.
        self.made: dict[Any, Variant | tuple[str, bool]] = {}


def _spelled(constant: Any) -> Any:
    """Tells apart what is equal to Python, as are 1 and True, and functions with one name."""
    constant = constant.value if isinstance(constant, triton.language.constexpr) else constant
    if isinstance(constant, tuple | list):
        return type(constant), *map(_spelled, constant)
    if isinstance(constant, triton.JITFunction):
        return constant.cache_key
    return constant if callable(constant) else repr(constant)


def _first_line(error: BaseException) -> str:
    return str(getattr(error, "error_message", None) or error).strip().partition("\n")[0]


def _make(
    name: str, kinds: Any, get_module: Callable[[], tuple[str, Any]], is_watched: bool
) -> Variant | tuple[str, bool]:
    try:
        return Variant(name, kinds, *get_module(), is_watched)
    except errors.CompilationError as error:
        root: BaseException = error
        while root.__cause__ is not None:
            root = root.__cause__
        if isinstance(root, errors.CompileTimeAssertionFailure):
            raise
        return _first_line(root), True
    except _kernels.UnsupportedTriton as error:
        return f"uncuda cannot compile {error}", False
    except BuildError as error:
        said = next((line for line in str(error).splitlines() if "error: " in line), str(error))
        return said.rpartition("error: ")[2], False


def _identify(
    kernel: Any, variants: _Variants, args: Any, kwargs: Any, checks: Options
) -> tuple[Any, ...]:
    """Returns a variant's key, and then the kinds, arguments and options that it is made of."""
    arguments, specialization, given = variants.bind(*args, **kwargs)
    options = {name: given[name] for name in frontend.OPTIONS if given.get(name) is not None}
    options["debug"] = bool(options.get("debug", kernel.debug) or triton.knobs.runtime.debug)
    kinds = tuple(kind for kind, _ in specialization)
    every = frontend.leaves(kinds, arguments.values())
    constants = [_spelled(value) for _, kind, value in every if kind == "constexpr"]
    if checks.strict:
        frontend.check_options(given)
    rules = (checks.strict, checks.strict and checks.gpu, checks.sanitize)
    key = (kernel.cache_key, kinds, rules, *constants, *options.items())
    return key, kinds, arguments, options


def find(kernel: Any, args: Any, kwargs: Any, checks: Options) -> tuple[Variant, dict[str, Any]]:
    """Returns it, and the arguments by name. Raises NotCompiled."""
    if (variants := vars(kernel).get("_uncuda_variants")) is None:
        if not frontend.is_known():
            raise UnknownRelease(f"uncuda does not know Triton {triton.__version__}")
        variants = kernel._uncuda_variants = _Variants(kernel)
    identify = functools.partial(_identify, kernel, variants, args, kwargs, checks)
    try:
        key, kinds, arguments, options = identify()
    except (TypeError, RuntimeError) as error:
        # Triton keeps half of the hash of a function that it refuses.
        kernel.hash = None
        raise Refused(_first_line(error), identify) from None

    def get_module() -> tuple[str, Any]:
        with language_lock:
            card = torch.cuda.get_device_capability() if checks.strict else None
            return frontend.module_of(kernel, kinds, arguments, options, card)

    if (variant := variants.made.get(key)) is None:
        variant = variants.made[key] = _make(kernel.fn.__name__, kinds, get_module, checks.sanitize)
    if isinstance(variant, tuple):
        reason, is_refused = variant
        raise Refused(reason, get_module) if is_refused else NotCompiled(reason)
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


def _refuse_host_tensors(values: Sequence[Any]) -> None:
    for at, tensor in enumerate(map(tensor_in, values)):
        if tensor is not None and tensor.is_cpu and tensor.numel() and not tensor.is_pinned():
            raise ValueError(
                f"Pointer argument (at {at}) cannot be accessed from Triton (cpu tensor?)"
            )


def launch(target: Target, variant: Variant, grid: Any, arguments: Sequence[Any]) -> None:
    sizes = [int(size) for size in grid]
    if not 1 <= len(sizes) <= 3 or max(sizes) >= 2**31:
        raise ValueError(f"{sizes} is no grid for {variant.name}")
    if min(sizes) <= 0:
        return
    sizes += [1] * (3 - len(sizes))
    native, values = variant.native, list(_parameters(variant.kinds, arguments))
    if target.options.strict:
        _refuse_host_tensors(values)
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
