"""Makes recurrent layers and packed sequences give torch's results.

torch_npu's packed sequences keep their padding, and its `pad_packed_sequence` ignores
`padding_value` and `total_length`. So torch's own kernels take their place, and the padding is put
back only for the chip's LSTM, which needs it. The chip's LSTM and GRU ignore `dropout`, and a
packed LSTM stops at two layers, so those run a layer at a time. See op-plugin's
PackPaddedSequenceKernelNpuOpApi.cpp, LstmKernelNpu.cpp and GruKernelNpu.cpp.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from uncuda._backends.target import Target
from uncuda._base.journal import Journal

from ..operators import dispatcher
from ..operators.dispatcher import Kernel

Key = torch._C.DispatchKey
_PACK = "aten::_pack_padded_sequence"


def _run_kernel(name: str, key: Any, /, *args: Any) -> Any:
    return dispatcher.operator_named(name)._op_dk(key, *args)


def _by_layer(
    run: Kernel,
    values: Tensor,
    initial: Tensor | Sequence[Tensor],
    weights: Sequence[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    train: bool,
    *rest: bool,
) -> tuple[Tensor, ...]:
    is_gru = isinstance(initial, Tensor)
    states: Sequence[Tensor] = [initial] if isinstance(initial, Tensor) else initial
    count, ends = len(weights) // layers, []
    for at, start in enumerate(zip(*(state.chunk(layers) for state in states), strict=True)):
        values = torch.dropout(values, dropout, train) if at else values
        own = weights[at * count : (at + 1) * count]
        values, *end = run(
            values, start[0] if is_gru else start, own, has_biases, 1, 0.0, train, *rest
        )
        ends.append(end)
    return values, *map(torch.cat, zip(*ends, strict=True))


def _plain(on_chip: Kernel, *args: Any) -> Any:
    layers, dropout, train = args[4:7]
    return _by_layer(on_chip, *args) if layers > 1 and dropout and train else on_chip(*args)


def _packed(on_chip: Kernel, data: Tensor, batch_sizes: Tensor, *rest: Any) -> Any:
    def run(padded: Tensor, *others: Any) -> Any:
        output, *states = on_chip(padded, batch_sizes, *others)
        return output.flatten(0, -2), *states

    sizes = batch_sizes.cpu()
    is_present = torch.arange(int(sizes[0]), device="cpu") < sizes[:, None]
    rows = is_present.flatten().nonzero().flatten().to(data.device)
    padded = data.new_zeros(is_present.numel(), data.shape[1]).index_copy(0, rows, data)
    output, *states = _by_layer(run, padded, *rest)
    output = output.index_select(0, rows)
    # An older torch_npu has its own `LSTM.forward`, which moves the sizes to the device, and
    # merges the first two dimensions of the result.
    return output if batch_sizes.is_cpu else output[:, None], *states


def _precede_the_chips(name: str, caller: Kernel, journal: Journal) -> None:
    """The adapter's kernel keeps the device's key. Inference mode skips the key for autograd."""
    kernel = torch._disable_dynamo(partial(caller, partial(_run_kernel, name, Key.PrivateUse1)))

    def select(keys: Any, /, *args: Any) -> Any:
        if keys.has(Key.PrivateUse1):
            return kernel(*args)
        return dispatcher.operator_named(name).redispatch(keys.remove(Key.BackendSelect), *args)

    journal.on_undo(dispatcher.register("aten", [(name, "AutogradPrivateUse1", kernel)]))
    selection = (name, "BackendSelect", select)
    journal.on_undo(dispatcher.register("aten", [selection], with_keyset=True))


def install(target: Target, journal: Journal) -> None:
    kernels = [
        (name, key, partial(_run_kernel, name, Key.CompositeImplicitAutograd))
        for name in ("aten::_pad_packed_sequence", "aten::gru.data")
        for key in ("PrivateUse1", "AutogradPrivateUse1")
    ]
    pack = partial(_run_kernel, _PACK, Key.CompositeExplicitAutograd)
    journal.on_undo(dispatcher.register("aten", [*kernels, (_PACK, "PrivateUse1", pack)]))
    _precede_the_chips("aten::lstm.data", _packed, journal)
    _precede_the_chips("aten::lstm.input", _plain, journal)
    _precede_the_chips("aten::gru.input", _plain, journal)
