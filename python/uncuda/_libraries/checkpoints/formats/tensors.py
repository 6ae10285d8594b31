"""What the formats share."""

from __future__ import annotations

from typing import Any

import torch

from uncuda._torch import values

_ALWAYS_READ = 1 << 19
#: Quantized weights are integers, and one by one they may be small.
MOST_READ_OF_LARGER = 128 << 20


def is_larger(size: int) -> bool:
    """Whether a small tensor of this many bytes counts against its file's limit."""
    return size > _ALWAYS_READ


def is_unknown(holder: Any) -> bool:
    """For any tensor or untyped storage."""
    if isinstance(holder, torch.Tensor):
        if hasattr(holder, "__tensor_flatten__"):
            return any(is_unknown(getattr(holder, name)) for name in holder.__tensor_flatten__()[0])
        if holder.layout != torch.strided or not torch._C._has_storage(holder):
            return False
        holder = holder.untyped_storage()
    return holder.device.type != "meta" and values.is_unknown(holder)


def unknown(shape: Any, dtype: Any) -> Any:
    tensor = torch.empty(shape, dtype=dtype, device="cpu")
    values.forget(tensor)
    return tensor
