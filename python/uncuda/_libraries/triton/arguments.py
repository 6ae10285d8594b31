"""The memory that a kernel's arguments point to."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._pytree import tree_leaves


def storages_in(arguments: Any) -> list[Any]:
    # A descriptor and a reinterpreted tensor hold theirs as `base`.
    tensors = (getattr(argument, "base", argument) for argument in tree_leaves(arguments))
    storages = [tensor.untyped_storage() for tensor in tensors if isinstance(tensor, torch.Tensor)]
    return list({storage._cdata: storage for storage in storages}.values())
