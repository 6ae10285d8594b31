"""CuPy's current device is torch's."""

from __future__ import annotations

from typing import Any

import torch

from uncuda._backends.session import active_target
from uncuda._backends.target import Target
from uncuda._tables.backends import Backend
from uncuda.exceptions import UnsupportedError

from ..._missing import refuse_member, refuse_other_names

_ADVICE = (
    "`uncuda run --backend sim` compiles its raw kernels, and runs them on the CPU. "
    "Otherwise, use torch's operators in their place."
)


def virtual_gpu() -> Target:
    """Raises UnsupportedError on any other back end."""
    if (target := active_target()) is None:
        raise UnsupportedError(f"uncuda's CuPy needs the virtual GPU. {_ADVICE}")
    if target.record.backend is not Backend.SIM:
        raise target.unsupported("CuPy", _ADVICE)
    return target


def get_device_id() -> int:
    return int(virtual_gpu().twin("current_device")())


def current() -> Any:
    return torch.device(virtual_gpu().device_type, get_device_id())


class Device:
    def __init__(self, device: Any = None) -> None:
        self.id = get_device_id() if device is None else int(device)
        self._previous: list[int] = []

    def use(self) -> Device:
        virtual_gpu().twin("set_device")(self.id)
        return self

    def __enter__(self) -> Device:
        self._previous.append(get_device_id())
        return self.use()

    def __exit__(self, *error: object) -> None:
        Device(self._previous.pop()).use()

    def synchronize(self) -> None:
        virtual_gpu().twin("synchronize")(self.id)

    @property
    def compute_capability(self) -> str:
        return "{}{}".format(*virtual_gpu().twin("get_device_capability")(self.id))

    @property
    def mem_info(self) -> tuple[int, int]:
        return virtual_gpu().twin("mem_get_info")(self.id)

    def __int__(self) -> int:
        return self.id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other.id == self.id

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return f"<CUDA Device {self.id}>"

    def __getattr__(self, name: str) -> Any:
        refuse_member("cupy.cuda.Device", name)


refuse_other_names(globals())
