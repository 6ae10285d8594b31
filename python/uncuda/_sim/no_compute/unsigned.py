"""In torch 2.8 a boxed kernel cannot return a number of 2**63 or more, such as a seed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from uncuda._base.journal import Journal
from uncuda._base.release import torch_release
from uncuda._torch.redirect import routes


def _through_signed(original: Callable[..., Any]) -> Callable[..., Any]:
    def item(self: Any) -> Any:
        is_unsigned = self.dtype is torch.uint64
        return original(self.view(torch.int64)) % 2**64 if is_unsigned else original(self)

    return item


def install(journal: Journal) -> None:
    if torch_release() < (2, 9):
        routes.wrap(journal, torch.Tensor, "item", None, _through_signed)
