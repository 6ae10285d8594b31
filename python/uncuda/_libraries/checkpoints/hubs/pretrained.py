"""`from_pretrained` of a model that has a configuration and no weights.

The model is built on `meta` to learn what its checkpoint would hold, and the library's own loader
goes on with a stand-in for that.
"""

from __future__ import annotations

import contextlib
import copy
import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from uncuda._base import notes
from uncuda._base.journal import Journal

from .. import patching
from ..disk import scratch, view
from ..formats import safetensors_files

Original = Callable[..., Any]

_MODELING = "transformers.modeling_utils"
_WHERE = ("subfolder", "revision", "cache_dir", "token", "local_files_only")
_LFS_POINTER = b"version https://git-lfs"


def _callers_variables() -> dict[str, Any]:
    """Those of the `from_pretrained` that is looking for its weights."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "from_pretrained":
        frame = frame.f_back
    return dict(frame.f_locals) if frame else {}


def _is_missing(path: Any) -> bool:
    if not os.path.isfile(path):
        return True
    with open(view.current(path), "rb") as file:
        return file.read(len(_LFS_POINTER)) == _LFS_POINTER


def _write(name: Any, state: dict[str, Any]) -> str:
    path = scratch.new_file("model.safetensors")
    with open(path, "wb") as file:
        file.write(safetensors_files.stand_in_for(state, {"format": "pt"}))
    notes.warn(f"No weights of {name} were at hand, so their shapes come from its configuration.")
    return path


def _build(caller: dict[str, Any], dtype: Any) -> Any:
    """As the class that was saved, so that a head which the checkpoint lacks is still new."""
    cls, config = caller["cls"], copy.deepcopy(caller["config"])
    saved = getattr(sys.modules["transformers"], (config.architectures or [""])[0], cls)
    is_fitting = getattr(saved, "config_class", None) is type(config) and cls._auto_class is None
    # Or ZeRO-3 would allocate each part of the model as it is built.
    unsharded = getattr(sys.modules[_MODELING], "set_zero3_state", contextlib.nullcontext)
    default = torch.get_default_dtype()
    try:
        torch.set_default_dtype(dtype)
        with torch.device("meta"), unsharded():
            if is_fitting and saved is not cls:
                config._attn_implementation = "eager"
                return saved(config)
            return cls(config, *caller.get("model_args", ()), **caller.get("model_kwargs", {}))
    finally:
        torch.set_default_dtype(default)


def _saved_dtype(name: Any, given: dict[str, Any], config: Any) -> Any:
    """The caller's configuration may have the type that was asked for instead."""
    where = {**given, **(given.get("download_kwargs") or {})}
    saved, _ = config.get_config_dict(name, **{key: where[key] for key in _WHERE if key in where})
    if not saved:
        raise OSError
    dtype = getattr(torch, str(saved.get("dtype") or saved.get("torch_dtype")), None)
    return dtype if dtype in (torch.float16, torch.bfloat16, torch.float64) else torch.float32


def _checkpoint(name: Any, caller: dict[str, Any], dtype: Any) -> dict[str, Any]:
    model, quantizer = _build(caller, dtype), caller.get("hf_quantizer")
    if quantizer is not None and quantizer.pre_quantized:
        if quantizer.quantization_config.quant_method == "bitsandbytes":
            # Its checkpoints hold tensors that only quantizing makes.
            quantizer.pre_quantized = False
            notes.warn(f"{name} was quantized as it was loaded, which takes more memory.")
        else:
            with torch.device("meta"):
                copy.deepcopy(quantizer).preprocess_model(model=model, dtype=dtype, device_map=None)
    model.tie_weights()
    # Of tied weights, a checkpoint holds the first.
    untied = {
        id(own): (key, own) for key, own in reversed(model.state_dict(keep_vars=True).items())
    }
    state = {key: torch.empty_like(own, device="meta") for key, own in untied.values()}
    revert = getattr(sys.modules[_MODELING], "revert_weight_conversion", None)
    return revert(model, state) if revert else state


def _resolve_for_transformers(original: Original, *args: Any, **kwargs: Any) -> Any:
    given = patching.arguments(original, args, kwargs)
    name, caller = given.get("pretrained_model_name_or_path"), _callers_variables()
    if name is None or given.get("gguf_file") or not {"cls", "config"} <= caller.keys():
        return original(*args, **kwargs)
    try:
        files, sharded = original(*args, **kwargs)
        if not any(map(_is_missing, files)):
            return files, sharded
        failure = OSError(f"{name} lacks some of its weights")
    except OSError as error:
        failure = error
    try:
        dtype = _saved_dtype(name, given, caller["config"])
    except OSError:
        raise failure from None
    return [_write(name, _checkpoint(name, caller, dtype))], None


def _find_for_diffusers(original: Original, name: Any, **kwargs: Any) -> Any:
    caller, wanted = _callers_variables(), kwargs["weights_name"]
    if not {"cls", "config", "unused_kwargs"} <= caller.keys() or wanted.endswith(".json"):
        return original(name, **kwargs)
    is_last_try = wanted.endswith(".bin") or not caller.get("allow_pickle")
    try:
        if not _is_missing(path := original(name, **kwargs)):
            return path
    except OSError:
        if not is_last_try:
            raise
    with torch.device("meta"):
        model = caller["cls"].from_config(caller["config"], **caller["unused_kwargs"])
    return _write(name, model.state_dict())


def install(journal: Journal) -> None:
    # transformers would ask the Hub to convert a repository's weights.
    journal.set_variable("DISABLE_SAFETENSORS_CONVERSION", "1")
    resolve = f"{_MODELING}:_get_resolved_checkpoint_files"
    patching.intercept(journal, resolve, _resolve_for_transformers)
    patching.intercept(journal, "diffusers.utils.hub_utils:_get_model_file", _find_for_diffusers)
