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


def skips_work_on(tensor: Any) -> bool:
    """Whether a loop of ours over the tensor's parts should be left out."""
    return bool(torch.ops._uncuda.skips_computing()) and not is_small(tensor.numel(), tensor.dtype)


def is_unknown(holder: Any) -> bool:
    """Whether any of its values is made up, or follows from one that is."""
    return bool(torch.ops._uncuda.is_unknown(_storage(holder)))


def forget(tensor: Any) -> None:
    """For a tensor that something would have written, and did not. It gets made-up values."""
    torch.ops._uncuda.forget(tensor)


def distrust(holder: Any) -> None:
    """For values that were really written, but are made up. They stay as they are."""
    torch.ops._uncuda.distrust(_storage(holder))


def pass_to_skipped_kernel(holder: Any) -> None:
    """For what a kernel of the program's would have read or written, which nothing tells apart."""
    torch.ops._uncuda.pass_to_skipped_kernel(_storage(holder))


def have_reached_foreign_memory() -> bool:
    """Whether an operator's unknown result was meant for memory such as a NumPy array's."""
    return bool(torch.ops._uncuda.wrote_foreign_memory(False))


def forget_foreign_writes() -> None:
    torch.ops._uncuda.wrote_foreign_memory(True)
