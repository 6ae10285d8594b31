"""Chooses DeepSpeed's accelerator, and stands in for the operators that it compiles with nvcc."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch

from uncuda._backends import cann
from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.job import Job
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend
from uncuda._torch.redirect import routes
from uncuda.ecosystem._updates import adam, in_float32

from .versions import warn_if_untested

_BUILDERS = "deepspeed.ops.op_builder.builder"
_ZERO = "deepspeed.runtime.zero.utils"
_APEX_ADAM = "uncuda.ecosystem.apex.optimizers.fused_adam"
_WAYS_OUT = {
    "fused_lamb": 'Use the optimizer type "Adam" or "AdamW".',
    "transformer_inference": "Call `init_inference` with `replace_with_kernel_inject=False`.",
}


def _multi_tensor_adam(
    chunk_size: int,
    overflow: Any,
    tensors: Sequence[Sequence[Any]],
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    step: int,
    decoupled: int,
    bias_correction: int,
    weight_decay: float,
) -> None:
    """torch's Adam, behind the interface of DeepSpeed's kernel, so that checkpoints stay alike."""
    corrected_step = step if bias_correction else None
    for grad, *stored in zip(*tensors, strict=True):
        with torch.no_grad(), in_float32(stored) as (param, mean, square):
            options = (lr, (beta1, beta2), eps, weight_decay, bool(decoupled))
            adam(param, grad.float(), mean, square, corrected_step, *options)


_FUSED_ADAM = SimpleNamespace(multi_tensor_adam=_multi_tensor_adam)


def _replace_cuda_operators(target: Target, journal: Journal) -> None:
    """What nvcc builds, or built at installation, would crash on this device's memory."""
    builder = sys.modules[_BUILDERS].CUDAOpBuilder

    def load(self: Any, verbose: bool = False) -> Any:
        if self.name == "fused_adam":
            return _FUSED_ADAM
        raise target.unsupported(
            f"DeepSpeed's CUDA operator {self.name}",
            _WAYS_OUT.get(self.name, "Switch off the feature of DeepSpeed that uses it."),
        )

    journal.set(builder, "load", load)


def _fall_back_for_fused_adam(journal: Journal) -> None:
    builder = sys.modules["deepspeed.ops.adam.fused_adam"].FusedAdamBuilder
    original: Callable[..., Any] = builder.load

    def load(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return original(self, *args, **kwargs)
        except Exception as error:
            reason = str(error).partition("\n")[0]
            log.warn_once(f"using torch's Adam, as DeepSpeed cannot build its own: {reason}")
            return _FUSED_ADAM

    journal.set(builder, "load", load)


def _let_zero_shard_apex_adam(journal: Journal) -> None:
    """DeepSpeed lists it if its optional import of apex succeeds, which depends on the order."""

    def add() -> None:
        zero = sys.modules[_ZERO]
        optimizers = [*zero.ZERO_SUPPORTED_OPTIMIZERS, sys.modules[_APEX_ADAM].FusedAdam]
        journal.set(zero, "ZERO_SUPPORTED_OPTIMIZERS", optimizers)

    journal.when_imported(_ZERO, lambda: journal.when_imported(_APEX_ADAM, add))


def _skip_comparing_ranks(journal: Journal) -> None:
    """ZeRO-3 compares its order of parameters with the one that the first rank broadcasts."""
    zero, agreeing = sys.modules[_ZERO], routes.returning(None)
    routes.replace(journal, zero, "assert_ints_same_as_other_ranks", "", agreeing)


def install(target: Target, journal: Journal) -> None:
    warn_if_untested("deepspeed", journal)
    is_native = "deepspeed" in target.record.native_libraries
    # Left alone, DeepSpeed takes the first adapter that imports, with or without a device.
    if "DS_ACCELERATOR" not in os.environ and (is_native or target.reports_cuda):
        journal.set_variable("DS_ACCELERATOR", target.device_type if is_native else "cuda")
    if target.record.backend is Backend.NPU:
        cann.export_home(journal)
    journal.when_imported(_BUILDERS, lambda: _replace_cuda_operators(target, journal))
    _let_zero_shard_apex_adam(journal)
    if (job := Job.current()) and job.rank:
        journal.when_imported(_ZERO, lambda: _skip_comparing_ranks(journal))
    if is_native:
        journal.when_imported(
            "deepspeed.ops.adam.fused_adam", lambda: _fall_back_for_fused_adam(journal)
        )
