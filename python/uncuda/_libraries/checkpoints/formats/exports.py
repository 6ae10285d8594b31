"""The other ways in which values leave torch, and writers that do not use Python's `open`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from uncuda._base.journal import Journal

from .. import patching
from ..disk import keeping, view, watching
from . import tensors

Original = Callable[..., Any]

# A shorter list of integers is counts or tokens.
_FEWEST_LISTED_WEIGHTS = 4096


def _leaving(
    escape: watching.Escape, original: Original, tensor: Any, *args: Any, **kw: Any
) -> Any:
    if escape not in watching.escapes and not torch.compiler.is_compiling():
        is_counts = escape is watching.Escape.LIST and not tensor.is_floating_point()
        fewest = _FEWEST_LISTED_WEIGHTS if is_counts else 2
        if not tensor.is_nested and tensor.numel() >= fewest and tensors.is_unknown(tensor):
            watching.escapes.add(escape)
    return original(tensor, *args, **kw)


def _state_of(model: Any) -> list[Any]:
    state = getattr(model, "state_dict", {})
    state = {**(state() if callable(state) else state), **getattr(model, "constants", {})}
    return [value for value in state.values() if isinstance(value, torch.Tensor)]


def _with_path(place: int, name: str, args: Any, kwargs: Any) -> tuple[Any, Callable[..., Any]]:
    """The argument, and a function that gives the call's arguments with another in its place."""
    if place < len(args):
        return args[place], lambda path: ((*args[:place], path, *args[place + 1 :]), kwargs)
    return kwargs.get(name), lambda path: (args, {**kwargs, name: path})


def _export(place: int, name: str, original: Original, *args: Any, **kwargs: Any) -> Any:
    """For a function that takes a model first, and writes it whole."""
    file, replaced = _with_path(place, name, args, kwargs)
    state = _state_of(args[0] if args else kwargs.get("model", kwargs.get("ep")))
    # A model without any may have its weights as constants.
    if state and not any(map(tensors.is_unknown, state)):
        args, kwargs = replaced(keeping.destination(file)) if view.is_path(file) else (args, kwargs)
        return original(*args, **kwargs)
    watching.escapes.add(watching.Escape.ARRAY)
    is_too_large = sum(tensor.nbytes for tensor in state) > keeping.MOST_STORED
    if not view.is_path(file):
        if is_too_large and file is not None:
            file.write(watching.MARK.encode())
            return None
        return original(*args, **kwargs)
    instead = keeping.withhold(file)
    if is_too_large:
        with open(instead, "w") as placeholder:
            placeholder.write(watching.MARK)
        return None
    args, kwargs = replaced(instead)
    if original.__name__ == "export":
        # ONNX would put the weights in a second file, which would not be withheld.
        kwargs = {**kwargs, "external_data": False}
    return original(*args, **kwargs)


def _write_arrays(place: int, name: str, original: Original, *args: Any, **kwargs: Any) -> Any:
    file, replaced = _with_path(place, name, args, kwargs)
    if view.is_path(file):
        choose = keeping.withhold if watching.is_unmarked_at_large() else keeping.destination
        args, kwargs = replaced(choose(file))
    return original(*args, **kwargs)


def _write_text(original: Original, tokenizer: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
    return original(tokenizer, keeping.destination(path), *args, **kwargs)


def _open_hdf5(
    original: Original, self: Any, name: Any, mode: str = "r", *args: Any, **kw: Any
) -> Any:
    """It cannot be withheld later, as a file of Python's can."""
    if view.is_path(name):
        name = keeping.withhold(name) if mode in ("w", "w-", "x") else view.current(name)
    return original(self, name, mode, *args, **kw)


def install(journal: Journal) -> None:
    partial, escape = functools.partial, watching.Escape
    handlers: dict[str, patching.Handler] = {
        "torch:Tensor.numpy": partial(_leaving, escape.ARRAY),
        "torch:Tensor.__array__": partial(_leaving, escape.ARRAY),
        "torch:Tensor.__dlpack__": partial(_leaving, escape.ARRAY),
        "torch:Tensor.tolist": partial(_leaving, escape.LIST),
        "torch.jit:RecursiveScriptModule.save": partial(_export, 1, "f"),
        "torch.jit:RecursiveScriptModule.save_to_buffer": partial(_export, 9, "no file"),
        "torch.jit:RecursiveScriptModule._save_for_lite_interpreter": partial(_export, 1, "f"),
        "torch.jit:ScriptFunction.save": partial(_export, 1, "filename"),
        "torch.export:save": partial(_export, 1, "f"),
        "torch.onnx:export": partial(_export, 2, "f"),
        "safetensors.numpy:save_file": partial(_write_arrays, 1, "filename"),
        "tokenizers:Tokenizer.save": _write_text,
        "h5py:File.__init__": _open_hdf5,
    }
    for address, handler in handlers.items():
        patching.intercept(journal, address, handler)
