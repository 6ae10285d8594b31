"""`checkpoint()` replays a device's random numbers only if its module has a true `_initialized`.

torch.mps has no such name, and torch_musa's is a copy that stays false. Dropout would be drawn
again in the backward pass, and the gradients would be wrong.
"""

from __future__ import annotations

import torch

from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._base.modules import ModuleWithProperties


class _DeviceModule(ModuleWithProperties):
    @property
    def _initialized(self) -> bool:
        return bool(self.is_initialized())

    @_initialized.setter
    def _initialized(self, value: bool) -> None:
        vars(self)["_initialized"] = value


def install(target: Target, journal: Journal) -> None:
    module = getattr(torch, target.device_type)
    journal.on_undo(setattr, module, "__class__", type(module))
    module.__class__ = _DeviceModule
