"""The virtual GPU's device module, `torch.sim`: the same interface that vendors provide."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

import torch

from uncuda._base.release import torch_release
from uncuda._base.settings import CARD
from uncuda._torch.cuda.devices import DeviceProperties
from uncuda._torch.cuda.streams import Selection
from uncuda._torch.redirect.routes import copy_of
from uncuda.exceptions import ValidationError

from . import streams
from .hardware import Hardware
from .memory import Memory
from .native import SimLibrary
from .random import Random
from .streams import index_of
from .workspaces import workspaces

_ALLOCATOR_VARIABLES = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")


class VirtualGpu:
    """Methods named as in `torch.cuda` become the functions of the device module."""

    def __init__(self, library: SimLibrary) -> None:
        self.library = library
        self.memory = Memory(library)
        self.random = Random(library)
        self._hardware = Hardware()
        self._numbers: list[int] = []
        self._count = 0
        self._started = False

    def configure(
        self, hardware: Hardware, variables: Mapping[str, str], listed: str | None
    ) -> None:
        numbers = hardware.visible(listed)
        count = len(numbers)
        source = next((name for name in _ALLOCATOR_VARIABLES if variables.get(name)), "")
        settings = os.fsencode(variables.get(source, ""))
        card = (hardware.capacity, hardware.threads, hardware.overdraws)
        try:
            self.library.call("configure", count, *card, settings)
            self.library.check_ignored_settings(settings)
        except RuntimeError as error:
            raise ValidationError(f"{source}: {error}") from None
        self._hardware, self._numbers, self._count = hardware, numbers, count
        self._size_workspaces(variables)
        os.environ[CARD] = hardware.for_kernels(numbers)
        self.memory._reset(hardware.capacity)
        self.random._show(count)

    def _size_workspaces(self, variables: Mapping[str, str]) -> None:
        sizes = workspaces(self._hardware.profile, torch_release(), variables)
        self.library.call("configure_workspaces", *sizes)

    def switch_off(self) -> None:
        self._numbers, self._count, self._started = [], 0, False
        os.environ.pop(CARD, None)
        self.random._show(0)
        self.library.call("switch_off")

    def has_been_used(self) -> bool:
        devices = range(self._count)
        return any(self.library.memory_stat(at, "allocation.all.allocated") for at in devices)

    def _is_in_bad_fork(self) -> bool:
        return False

    def _lazy_init(self) -> None:
        self._started = True

    init = _lazy_init

    def is_available(self) -> bool:
        return self._count > 0

    def is_initialized(self) -> bool:
        """As on CUDA, false until first use: device meshes and launchers that fork ask."""
        self._started = self._started or self.has_been_used()
        return self._started

    def device_count(self) -> int:
        return self._count

    def current_device(self) -> int:
        self._lazy_init()
        return int(torch._C._accelerator_getDeviceIndex())

    def set_device(self, device: Any) -> None:
        self._lazy_init()
        torch._C._accelerator_setDeviceIndex(index_of(device))

    @contextlib.contextmanager
    def device(self, device: Any) -> Iterator[None]:
        previous = self.current_device()
        self.set_device(device)
        try:
            yield
        finally:
            self.set_device(previous)

    def synchronize(self, device: Any = None) -> None:
        torch._C._accelerator_synchronizeDevice(index_of(device))

    def can_device_access_peer(self, device: Any, peer_device: Any) -> bool:
        return index_of(device) != index_of(peer_device)

    def _machine_numbers(self) -> list[int]:
        return list(self._numbers)

    def _number(self, device: Any) -> int:
        if not 0 <= (index := index_of(device)) < self._count:
            raise AssertionError("Invalid device id")
        return self._numbers[index]

    def get_device_properties(self, device: Any = None) -> DeviceProperties:
        card = self._hardware
        return DeviceProperties(card.name, card.capacity, self._number(device), card.figures)

    def _sensor(self, name: str, device: Any = None) -> int:
        self._number(device)
        return getattr(self._hardware.sensors, name)

    utilization = functools.partialmethod(_sensor, "utilization")
    memory_usage = functools.partialmethod(_sensor, "memory_usage")
    temperature = functools.partialmethod(_sensor, "temperature")
    power_draw = functools.partialmethod(_sensor, "power_draw")
    clock_rate = functools.partialmethod(_sensor, "clock_rate")

    def get_device_name(self, device: Any = None) -> str:
        return self.get_device_properties(device).name

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        return self._hardware.capability

    def is_tf32_supported(self) -> bool:
        return self.get_device_capability() >= (8, 0)

    def is_bf16_supported(self, including_emulation: bool = True) -> bool:
        return including_emulation or self.get_device_capability() >= (8, 0)

    def get_amp_supported_dtype(self) -> list[Any]:
        return [torch.float16, torch.bfloat16, torch.float32]


def register(device_type: str, quiet: bool, alongside: Sequence[str] = ()) -> VirtualGpu:
    """Load the device, and make it `torch.<device_type>`."""
    gpu = VirtualGpu(SimLibrary(device_type, quiet, alongside))
    module = ModuleType(f"torch.{device_type}", __doc__)
    members = vars(module)
    for part in (gpu, gpu.memory, gpu.random):
        members.update((name, getattr(part, name)) for name in vars(type(part)) if name[:2] != "__")
    classes = ("Stream", "ExternalStream", "Event")
    for name in (*classes, "current_stream", "default_stream", "set_stream"):
        members[name] = getattr(streams, name)
    members["default_generators"] = gpu.random.default_generators
    members["stream"] = Selection
    # torch's own formatting, which reads the counters through `torch.cuda`.
    members["memory_summary"] = copy_of(inspect.unwrap(torch.cuda.memory_summary))
    torch._register_device_module(device_type, module)
    return gpu
