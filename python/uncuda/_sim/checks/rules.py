"""What `--strict` refuses above the device's kernels."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

import torch

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._torch.operators import cuda_key, dispatcher
from uncuda._torch.redirect import routes

from ..native import SimLibrary

Function = Callable[..., Any]

# A CUDA build of torch has kernels for these, and for no others of their namespace.
_QUANTIZED_ON_CUDA = tuple(
    f"quantized::embedding_bag_{bits}_{action}"
    for bits in ("byte", "4bit")
    for action in ("rowwise_offsets", "unpack")
)


def lacks_cuda_kernel(name: str) -> bool:
    """Libraries that know the real device, such as torchvision, have theirs in another build."""
    return (
        dispatcher.has_kernel(name, "CPU")
        and not dispatcher.has_kernel(name, "CUDA")
        and name not in _QUANTIZED_ON_CUDA
        and not name.startswith("_uncuda::")
        and _core.module_sees_cuda(cuda_key.registrant_of(name, "CPU"))
    )


def _refuse_backward(gradient: Any) -> None:
    if gradient is not None:
        raise RuntimeError("cudnn RNN backward can only be called in training mode")


def _as_cudnn(original: Function) -> Function:
    """cuDNN keeps what the backward pass needs only in training mode."""

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        results = original(self, *args, **kwargs)
        if self.training or not torch.backends.cudnn.enabled or torch.compiler.is_compiling():
            return results
        output, state = results
        output = output if torch.is_tensor(output) else output.data
        for tensor in (output, *(state if isinstance(state, tuple) else [state])):
            is_cudnns = (
                tensor.dtype != torch.bfloat16 and _core.cuda_index_of(tensor.device) is not None
            )
            if is_cudnns and tensor.requires_grad:
                tensor.register_hook(_refuse_backward)
        return results

    return forward


def install(target: Target, library: SimLibrary, journal: Journal) -> None:
    def telling_the_device(original: Function) -> Function:
        def set_sync_debug_mode(debug_mode: int | str) -> None:
            original(debug_mode)
            library.call("set_sync_debug_mode", torch.cuda.get_sync_debug_mode())

        return set_sync_debug_mode

    routes.wrap(journal, torch.cuda, "set_sync_debug_mode", None, telling_the_device)
    journal.set(sys.modules["torch.sim"], "_graph_memory", torch.ops._uncuda.graph_memory)
    # torch's own code captures the callables, so that they keep to their shapes and branches.
    # It warms them up with unwritten gradients, which the sanitizer would report.
    if not target.options.sanitize:
        routes.wrap(journal, torch.cuda, "make_graphed_callables", None, inspect.unwrap)
    for network in (torch.nn.RNN, torch.nn.GRU, torch.nn.LSTM):
        routes.wrap(journal, network, "forward", None, _as_cudnn)
