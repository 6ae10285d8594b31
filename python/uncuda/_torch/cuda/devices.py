"""Device queries and selection, where the back end has no twin of its own."""

from __future__ import annotations

import os
import threading
import uuid
from typing import Any

import torch

from uncuda import _core
from uncuda._backends import visible_devices
from uncuda._backends.target import Target
from uncuda._base.host import host_memory
from uncuda._base.platform import system
from uncuda._tables import properties
from uncuda._tables.gpus import Chip


class DeviceProperties:
    """The fields of CUDA's properties. Any others are read from the vendor's own."""

    def __init__(
        self, name: str, total_memory: int, number: int, known: dict[str, Any], vendor: Any = None
    ) -> None:
        """`number` is the machine's for the device, and `known` replaces nominal values."""
        self._vendor = vendor
        self.name = self.gcnArchName = name
        self.total_memory = total_memory
        self.xcc_count = None  # AMD's; it is None on CUDA.
        self.uuid = uuid.UUID(properties.nominal_uuid(number))
        vars(self).update(
            properties.figures(Chip(system.usable_cores())), **properties.address(number)
        )
        vars(self).update(known)

    def __getattr__(self, name: str) -> Any:
        vendor = vars(self).get("_vendor")
        if name.startswith("_") or not hasattr(vendor, name):
            raise AttributeError(f"uncuda does not know the CUDA device property {name!r} here")
        return getattr(vendor, name)

    def __eq__(self, other: object) -> bool:
        """CUDA gives one object for each device, so its answers are equal."""
        return isinstance(other, DeviceProperties) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return (
            f"_CudaDeviceProperties(name={self.name!r}, major={self.major}, minor={self.minor}, "
            f"total_memory={self.total_memory >> 20}MB, "
            f"multi_processor_count={self.multi_processor_count}, uuid={self.uuid})"
        )


def _known_to(vendor: Any, device_type: str) -> dict[str, Any]:
    """Adapters give None or 0 for what they do not know. Their capabilities are not CUDA's."""
    renamed = properties.VENDORS_NAMES.get(device_type, {})
    known = {}
    for name in (*properties.figures(Chip(1)), "uuid", "gcnArchName"):
        theirs, scale = renamed.get(name, (name, 1))
        if name not in ("major", "minor") and (value := getattr(vendor, theirs, None)):
            known[name] = value * scale if name in renamed else value
    for name in properties.address(0):
        if (value := getattr(vendor, name, None)) is not None:
            known[name] = value
    return known


class Devices:
    """Methods named as in `torch.cuda` stand in for those functions."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._vendor = getattr(torch, target.device_type) if target.record.mirrors_cuda else None
        self._selected = threading.local()

    def index_of(self, device: Any = None, optional: bool = False, allow_cpu: bool = False) -> int:
        """The index that a `device` argument of `torch.cuda` names."""
        if isinstance(device, int):
            return device
        if isinstance(device, torch.cuda.device):
            return int(device.idx)
        if device is not None:
            device = torch.device(device)
            if device.type != self._target.device_type:
                if allow_cpu and device.type == "cpu":
                    return -1
                raise ValueError(f"Expected a cuda device, but got: {device}")
            index = _core.cuda_index_of(device)
            if index is not None and index >= 0:
                return index
        return self.current_device()

    def exchange(self, index: int) -> int:
        if index < 0:
            return -1
        previous = self.current_device()
        self.set_device(index)
        return previous

    def select_device_of(self, guard: Any, obj: Any) -> None:
        on_device = obj.device.type == self._target.device_type
        torch.cuda.device.__init__(guard, obj.device if on_device else -1)

    def device_count(self) -> int:
        if visible_devices.all_hidden():
            return 0
        return int(self._vendor.device_count()) if self._vendor else 1

    def machine_numbers(self) -> list[int]:
        """The machine's number for each of the program's devices, as NVML counts them."""
        if twin := self._target.twin("_machine_numbers"):
            return twin()
        count = self.device_count()
        variable = self._target.record.visible_devices_variable or visible_devices.CUDA_VARIABLE
        listed = [entry.strip() for entry in os.environ.get(variable, "").split(",")][:count]
        if len(listed) == count and all(map(str.isdecimal, listed)) and not self._target.is_host:
            return list(map(int, listed))
        return list(range(count))

    def is_available(self) -> bool:
        return self.device_count() > 0

    def is_initialized(self) -> bool:
        twin = self._target.twin("is_initialized")
        return bool(twin()) if twin else True

    def init(self) -> None:
        if twin := self._target.twin("_lazy_init"):
            twin()

    def current_device(self) -> int:
        if self._vendor:
            return int(self._vendor.current_device())
        return getattr(self._selected, "index", 0)

    def set_device(self, device: Any) -> None:
        index = self.index_of(device)
        if index < 0:
            return
        if self._vendor:
            self._vendor.set_device(index)
        elif self._target.is_host or index == 0:
            self._selected.index = index
        else:
            raise RuntimeError(f"CUDA error: invalid device ordinal {index}; there is one device")

    def synchronize(self, device: Any = None) -> None:
        self.index_of(device)
        if twin := self._target.twin("synchronize"):
            twin()

    def can_device_access_peer(self, device: Any, peer_device: Any) -> bool:
        return False

    def get_device_properties(self, device: Any = None) -> DeviceProperties:
        index = self.index_of(device)
        if self._vendor:
            vendor = self._vendor.get_device_properties(index)
            if isinstance(vendor, DeviceProperties):
                return vendor
            known = _known_to(vendor, self._target.device_type)
            number = dict(enumerate(self.machine_numbers())).get(index, index)
            return DeviceProperties(vendor.name, vendor.total_memory, number, known, vendor)
        limit = self._target.twin("recommended_max_memory") or host_memory
        return DeviceProperties(self._target.device_name(), limit(), index, {})

    def get_device_name(self, device: Any = None) -> str:
        return self.get_device_properties(device).name

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        card = self.get_device_properties(device)
        return card.major, card.minor

    def is_bf16_supported(self, including_emulation: bool = True) -> bool:
        return True

    def is_tf32_supported(self) -> bool:
        return False

    def get_arch_list(self) -> list[str]:
        return ["sm_{}{}".format(*self.get_device_capability())]

    def get_gencode_flags(self) -> str:
        return "-gencode compute=compute_{0}{1},code=sm_{0}{1}".format(
            *self.get_device_capability()
        )
