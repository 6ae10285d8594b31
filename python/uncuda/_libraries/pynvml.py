"""Lets pynvml answer for the device in use, to callers who are shown CUDA.

pynvml reaches every function of NVIDIA's library through one look-up. Standing in there leaves
its structures, errors and aliases as they are. Other callers reach the real library, if any.
"""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._sim.hardware import Hardware
from uncuda._tables import cuda_release, properties
from uncuda._tables.backends import Backend
from uncuda._torch.cuda import monitor
from uncuda._torch.cuda.devices import DeviceProperties, Devices


def _value(argument: Any) -> Any:
    return getattr(argument, "value", argument)


def _cuda_version() -> str:
    return torch.version.cuda or cuda_release.VERSION


class _Library:
    """Methods named as in NVML take its C arguments, and return its status or None for success.

    Like NVML, it numbers devices as the machine does, whatever CUDA_VISIBLE_DEVICES hides.
    """

    def __init__(self, target: Target, nvml: Any) -> None:
        self._target = target
        self._nvml = nvml
        self._devices = Devices(target)
        self._is_virtual = target.record.backend is Backend.SIM
        self._hardware = Hardware.of(target.options)
        self._visible = self._devices.machine_numbers
        self._users = 0

    def function(self, name: str) -> Callable[..., int]:
        plain_name, _, _ = name.partition("_v")
        method = getattr(self, plain_name, None)

        def call(*arguments: Any) -> int:
            if not self._users and not name.startswith("nvmlInit"):
                return self._nvml.NVML_ERROR_UNINITIALIZED
            if method is None:
                return self._nvml.NVML_ERROR_NOT_SUPPORTED
            # Results are written to what `byref` refers to.
            status = method(*(getattr(argument, "_obj", argument) for argument in arguments))
            return status or self._nvml.NVML_SUCCESS

        if name == "nvmlErrorString":
            raise self._nvml.NVMLError(self._nvml.NVML_ERROR_NOT_SUPPORTED)
        return call

    def _count(self) -> int:
        if self._is_virtual:
            return self._hardware.gpus
        return max(self._visible(), default=-1) + 1

    def _number(self, handle: Any) -> int:
        number = (ctypes.cast(handle, ctypes.c_void_p).value or 0) - 1
        if not 0 <= number < self._count():
            raise self._nvml.NVMLError(self._nvml.NVML_ERROR_INVALID_ARGUMENT)
        return number

    def _is_idle(self, handle: Any) -> bool:
        """A hidden virtual GPU is the same model as the others, and holds nothing."""
        return self._is_virtual and self._number(handle) not in self._visible()

    def _index_of(self, number: int) -> int:
        """The program's index. Nothing can be read from a device that it cannot see."""
        if number not in (visible := self._visible()):
            raise self._nvml.NVMLError(self._nvml.NVML_ERROR_NOT_SUPPORTED)
        return visible.index(number)

    def _index(self, handle: Any) -> int:
        return self._index_of(self._number(handle))

    def _card(self, number: int) -> DeviceProperties:
        if self._is_virtual:
            card = self._hardware
            return DeviceProperties(card.name, card.capacity, number, card.figures)
        return self._devices.get_device_properties(self._index_of(number))

    def _properties(self, handle: Any) -> DeviceProperties:
        return self._card(self._number(handle))

    def _sensor(self, name: str, handle: Any) -> int:
        if self._is_virtual:
            self._number(handle)
            sensors = self._hardware.sensors
        else:
            sensors = monitor.sensors(self._target, self._index(handle))
        if (reading := getattr(sensors, name)) is None:
            raise self._nvml.NVMLError(self._nvml.NVML_ERROR_NOT_SUPPORTED)
        return reading

    def _read(self, name: str, handle: Any, *arguments: Any) -> None:
        arguments[-1].value = self._sensor(name, handle)

    def nvmlInitWithFlags(self, flags: Any = 0) -> None:
        self._users += 1

    nvmlInit = nvmlInitWithFlags

    def nvmlShutdown(self) -> None:
        self._users -= 1

    def nvmlSystemGetDriverVersion(self, text: Any, size: Any) -> None:
        text.value = cuda_release.nominal_driver(_cuda_version()).encode()

    nvmlSystemGetNVMLVersion = nvmlSystemGetDriverVersion

    def nvmlSystemGetCudaDriverVersion(self, version: Any) -> None:
        major, minor = map(int, _cuda_version().split(".")[:2])
        version.value = 1000 * major + 10 * minor

    def nvmlDeviceGetCount(self, count: Any) -> None:
        count.value = self._count()

    def nvmlDeviceGetHandleByIndex(self, number: Any, handle: Any) -> int | None:
        # As in torch.cuda, every index names the plain CPU.
        if self._target.is_host:
            number = min(_value(number), 0)
        if not 0 <= _value(number) < self._count():
            return self._nvml.NVML_ERROR_INVALID_ARGUMENT
        # A handle is opaque and never followed, but must not be null.
        ctypes.c_void_p.from_buffer(handle).value = _value(number) + 1
        return None

    def nvmlDeviceGetHandleByUUID(self, uuid: Any, handle: Any) -> int | None:
        for number in range(self._count()) if self._is_virtual else self._visible():
            if f"GPU-{self._card(number).uuid}".encode() == _value(uuid):
                return self.nvmlDeviceGetHandleByIndex(number, handle)
        return self._nvml.NVML_ERROR_NOT_FOUND

    def nvmlDeviceGetIndex(self, handle: Any, number: Any) -> None:
        number.value = self._number(handle)

    nvmlDeviceGetMinorNumber = nvmlDeviceGetIndex

    def nvmlDeviceGetName(self, handle: Any, text: Any, size: Any) -> None:
        text.value = self._properties(handle).name.encode()[: _value(size) - 1]

    def nvmlDeviceGetUUID(self, handle: Any, text: Any, size: Any) -> None:
        text.value = f"GPU-{self._properties(handle).uuid}".encode()[: _value(size) - 1]

    def nvmlDeviceGetCudaComputeCapability(self, handle: Any, major: Any, minor: Any) -> None:
        card = self._properties(handle)
        major.value, minor.value = card.major, card.minor

    def nvmlDeviceGetPciInfo(self, handle: Any, place: Any) -> None:
        card = self._properties(handle)
        address = (card.pci_domain_id, card.pci_bus_id, card.pci_device_id)
        place.domain, place.bus, place.device = address
        place.busId = properties.bus_id(*address).encode()

    def nvmlDeviceGetMemoryBusWidth(self, handle: Any, bits: Any) -> None:
        bits.value = self._properties(handle).memory_bus_width

    def nvmlDeviceGetUtilizationRates(self, handle: Any, rates: Any) -> None:
        rates.gpu = self._sensor("utilization", handle)
        rates.memory = self._sensor("memory_usage", handle)

    nvmlDeviceGetTemperature = functools.partialmethod(_read, "temperature")
    nvmlDeviceGetFanSpeed = functools.partialmethod(_read, "fan_speed")
    nvmlDeviceGetPowerUsage = functools.partialmethod(_read, "power_draw")
    nvmlDeviceGetPowerManagementLimit = functools.partialmethod(_read, "power_limit")
    nvmlDeviceGetPowerManagementDefaultLimit = nvmlDeviceGetPowerManagementLimit
    nvmlDeviceGetEnforcedPowerLimit = nvmlDeviceGetPowerManagementLimit

    def nvmlDeviceGetTemperatureV(self, handle: Any, reading: Any) -> None:
        reading.temperature = self._sensor("temperature", handle)

    def nvmlDeviceGetClockInfo(self, handle: Any, clock: Any, megahertz: Any) -> int | None:
        if _value(clock) == self._nvml.NVML_CLOCK_VIDEO:
            return self._nvml.NVML_ERROR_NOT_SUPPORTED
        is_memory = _value(clock) == self._nvml.NVML_CLOCK_MEM
        megahertz.value = self._sensor("memory_clock_rate" if is_memory else "clock_rate", handle)
        return None

    nvmlDeviceGetMaxClockInfo = nvmlDeviceGetClockInfo

    def _zero(self, handle: Any, answer: Any, *others: Any) -> None:
        self._number(handle)
        answer.value = 0

    # The state P0, the default mode, and no process that draws.
    nvmlDeviceGetPerformanceState = nvmlDeviceGetComputeMode = _zero
    nvmlDeviceGetGraphicsRunningProcesses = _zero

    def nvmlDeviceGetMemoryInfo(self, handle: Any, memory: Any) -> None:
        if self._is_idle(handle):
            free = total = self._properties(handle).total_memory
        else:
            free, total = torch.cuda.mem_get_info(self._index(handle))
        memory.total, memory.free, memory.used = total, free, total - free

    def nvmlDeviceGetComputeRunningProcesses(
        self, handle: Any, count: Any, processes: Any
    ) -> int | None:
        """Only this process is known, and only once it holds memory."""
        held = self._target.twin("_memory_in_use") or torch.cuda.memory_reserved
        used = 0 if self._is_idle(handle) else held(self._index(handle))
        count.value = int(used > 0)
        if used and processes is None:
            return self._nvml.NVML_ERROR_INSUFFICIENT_SIZE
        if used:
            processes[0].pid, processes[0].usedGpuMemory = os.getpid(), used
            # NVML's mark for a device that is not partitioned.
            processes[0].gpuInstanceId = processes[0].computeInstanceId = 0xFFFFFFFF
        return None


def _by_view(original: Callable[..., Any], replacement: Callable[..., Any]) -> Callable[..., Any]:
    def choose(*arguments: Any) -> Any:
        return (replacement if _core.caller_sees_cuda(1) else original)(*arguments)

    return choose


def _patch(target: Target, journal: Journal) -> None:
    # The `pynvml` distribution, up to release 11, kept its code in a submodule.
    nvml = sys.modules.get("pynvml.nvml") or sys.modules["pynvml"]
    library = _Library(target, nvml)
    for name, replacement in (
        ("_LoadNvmlLibrary", lambda: None),
        ("_nvmlGetFunctionPointer", library.function),
    ):
        if hasattr(nvml, name):
            journal.set(nvml, name, _by_view(getattr(nvml, name), replacement))


def install(target: Target, journal: Journal) -> None:
    journal.when_imported("pynvml", functools.partial(_patch, target, journal))
