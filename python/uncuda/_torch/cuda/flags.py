"""`torch.backends.cudnn` and `.cuda`. Their flags only choose among NVIDIA's kernels."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.journal import Journal

from ..redirect import routes

NOMINAL_CUDNN_VERSION = 90000


class _AttentionChoice:
    """A program that allows only a kernel of NVIDIA's must still get attention computed.

    torch's flags stay on for the two kernels that other devices have, and the program reads
    back what it set.
    """

    def __init__(self) -> None:
        self._real_setters = {
            "math": torch._C._set_sdp_use_math,
            "flash": torch._C._set_sdp_use_flash,
        }
        self.wanted = {
            kernel: getattr(torch._C, f"_get_{kernel}_sdp_enabled")()
            for kernel in ("math", "flash", "mem_efficient", "cudnn")
        }

    def setter(self, kernel: str, original: Callable[[bool], None]) -> Callable[[bool], None]:
        def set_enabled(enabled: bool) -> None:
            original(enabled)
            self.wanted[kernel] = enabled
            fused = any(on for name, on in self.wanted.items() if name != "math")
            self._real_setters["flash"](fused)
            self._real_setters["math"](fused or self.wanted["math"])

        return set_enabled

    def getter(self, kernel: str) -> Callable[[], bool]:
        return lambda: self.wanted[kernel]

    def settle(self) -> None:
        for kernel, set_enabled in self._real_setters.items():
            set_enabled(self.wanted[kernel])


class _PlanCache:
    """Stands in for `cufft_plan_cache`, of all devices or of one. It is always empty."""

    size = 0
    max_size = 4096

    def __getitem__(self, device: Any) -> _PlanCache:
        return self

    def clear(self) -> None:
        """There are no plans."""


def _keep_preference(kind: str, journal: Journal) -> None:
    """A build without CUDA would refuse to prefer one of NVIDIA's libraries."""
    getter, setter = (f"_{verb}_{kind}_preferred_backend" for verb in ("get", "set"))
    default = getattr(torch._C, getter)()
    chosen = [default]
    journal.set(torch._C, getter, lambda: default if chosen[0].name == "Default" else chosen[0])
    journal.set(torch._C, setter, functools.partial(chosen.__setitem__, 0))

    def tolerating(original: Callable[..., Any]) -> Callable[..., Any]:
        def preferred(backend: Any = None) -> Any:
            try:
                return original(backend)
            except RuntimeError as error:
                log.warn_that_cuda_refuses(str(error))
                return original()

        return preferred

    name = f"preferred_{kind}_library"
    routes.wrap(journal, torch.backends.cuda, name, f"backends.cuda.{name}", tolerating)


def _is_acceptable(tensor: Any) -> bool:
    cudnn = torch.backends.cudnn
    is_on_gpu = _core.cuda_index_of(tensor.device) is not None
    return cudnn.enabled and is_on_gpu and tensor.dtype in cudnn.CUDNN_TENSOR_DTYPES


def install(target: Target, journal: Journal) -> None:
    cudnn, cuda = torch.backends.cudnn.m, torch.backends.cuda
    answers: tuple[tuple[Any, str, str, Any], ...] = (
        (cudnn, "cudnn", "is_available", True),
        (cudnn, "cudnn", "version", NOMINAL_CUDNN_VERSION),
        (cuda, "cuda", "is_built", True),
    )
    for owner, prefix, name, answer in answers:
        counter = f"backends.{prefix}.{name}"
        routes.replace(
            journal, owner, name, counter, routes.returning(answer), by_view=True, query=True
        )

    # Told so, a copy of torch's RNN would go on to cuDNN's own operators, which are refused.
    if target.options.strict:
        counter = "backends.cudnn.is_acceptable"
        routes.replace(journal, cudnn, "is_acceptable", counter, _is_acceptable, by_view=True)
    for kind in ("linalg", "blas"):
        _keep_preference(kind, journal)
    journal.set(cuda, "cufft_plan_cache", _PlanCache())

    choice = _AttentionChoice()
    journal.on_undo(choice.settle)
    for kernel in choice.wanted:
        setter = f"_set_sdp_use_{kernel}"
        journal.set(torch._C, setter, choice.setter(kernel, getattr(torch._C, setter)))
        journal.set(torch._C, f"_get_{kernel}_sdp_enabled", choice.getter(kernel))
