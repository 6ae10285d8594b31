"""Which tensors have values, in a run without computing. They may be on the device or the host.

Each function takes a dense tensor of no subclass but `Parameter`, or an untyped storage, and
concerns the whole storage.
"""

from __future__ import annotations

from typing import Any

import torch


def _storage(holder: Any) -> Any:
    return holder.untyped_storage() if isinstance(holder, torch.Tensor) else holder


def is_small(count: int, dtype: Any) -> bool:
    """Whether operators are computed on this many known elements."""
    return bool(torch.ops._uncuda.is_small(count, dtype))


def is_unknown(holder: Any) -> bool:
    """Whether any of its values is made up, or follows from one that is."""
    return bool(torch.ops._uncuda.is_unknown(_storage(holder)))


def forget(tensor: Any) -> None:
    """For a tensor that something would have written, and did not. It gets made-up values."""
    torch.ops._uncuda.forget(tensor)


def distrust(holder: Any) -> None:
    """For values that were really written, but are made up. They stay as they are."""
    torch.ops._uncuda.distrust(_storage(holder))
