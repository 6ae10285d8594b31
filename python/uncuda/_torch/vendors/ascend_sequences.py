"""Gives packed sequences torch's layout.

torch_npu's keep their padding, so `data` has a row for each step of each sequence, and its
`pad_packed_sequence` ignores `padding_value` and `total_length`. So torch's own kernels take their
place, and the padding is put back only for the chip's LSTM, which needs it. See op-plugin's
PackPaddedSequenceKernelNpuOpApi.cpp and its neighbours.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from uncuda._backends.target import Target
from uncuda._base.journal import Journal

from ..operators import dispatcher

Key = torch._C.DispatchKey
_PACK, _LSTM = "aten::_pack_padded_sequence", "aten::lstm.data"


def _run_kernel(name: str, key: Key, /, *args: Any) -> Any:
    return dispatcher.operator_named(name)._op_dk(key, *args)


def _lstm(data: Tensor, batch_sizes: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    sizes = batch_sizes.cpu()
    is_present = torch.arange(int(sizes[0]), device="cpu") < sizes[:, None]
    rows = is_present.flatten().nonzero().flatten().to(data.device)
    padded = data.new_zeros(is_present.numel(), data.shape[1]).index_copy(0, rows, data)
    output, hidden, cell = _run_kernel(_LSTM, Key.PrivateUse1, padded, batch_sizes, *rest)
    output = output.flatten(0, -2).index_select(0, rows)
    # An older torch_npu has its own `LSTM.forward`, which moves the sizes to the device, and
    # merges the first two dimensions of the result.
    return output if batch_sizes.is_cpu else output[:, None], hidden, cell


def _lstm_without_autograd(keys: Any, /, data: Tensor, *rest: Any) -> Any:
    if keys.has(Key.PrivateUse1):
        return _lstm(data, *rest)
    return dispatcher.operator_named(_LSTM).redispatch(keys.remove(Key.BackendSelect), data, *rest)


def install(target: Target, journal: Journal) -> None:
    kernels: list[tuple[str, str, dispatcher.Kernel]] = [
        (name, key, partial(_run_kernel, name, Key.CompositeImplicitAutograd))
        for name in ("aten::_pad_packed_sequence", "aten::gru.data")
        for key in ("PrivateUse1", "AutogradPrivateUse1")
    ]
    kernels += [
        (_PACK, "PrivateUse1", partial(_run_kernel, _PACK, Key.CompositeExplicitAutograd)),
        (_LSTM, "AutogradPrivateUse1", _lstm),
    ]
    journal.on_undo(dispatcher.register("aten", kernels))
    in_inference_mode = (_LSTM, "BackendSelect", _lstm_without_autograd)
    journal.on_undo(dispatcher.register("aten", [in_inference_mode], with_keyset=True))
