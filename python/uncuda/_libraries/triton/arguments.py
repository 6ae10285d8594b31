"""The memory that a kernel's arguments point to."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from uncuda._torch import values


def tensor_in(argument: Any) -> Any:
    """Or None. A descriptor and a reinterpreted tensor hold theirs as `base`."""
    tensor = getattr(argument, "base", argument)
    return tensor if isinstance(tensor, torch.Tensor) else None


def storages_in(arguments: Any) -> list[Any]:
    tensors = map(tensor_in, tree_leaves(arguments))
    storages = [tensor.untyped_storage() for tensor in tensors if tensor is not None]
    return list({storage._cdata: storage for storage in storages}.values())


def skip(arguments: Any) -> None:
    """In place of a launch that is not to be computed."""
    for storage in storages_in(arguments):
        values.pass_to_skipped_kernel(storage)
