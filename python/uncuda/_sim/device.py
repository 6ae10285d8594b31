"""The virtual GPU's device module, `torch.sim`: the same interface that vendors provide."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import re
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any, NamedTuple

import torch

from uncuda._backends.loading import torch_release
from uncuda._backends.target import host_memory
from uncuda._tables.gpus import Profile
from uncuda._torch.cuda import memory
from uncuda._torch.cuda.devices import NOMINAL_CAPABILITY, DeviceProperties
from uncuda._torch.cuda.streams import Selection
from uncuda._torch.redirect.routes import copy_of
from uncuda.exceptions import ValidationError

from . import streams
from .native import SimLibrary
from .workspaces import workspaces

_ALLOCATOR_VARIABLES = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")


class Hardware(NamedTuple):
    gpus: int = 1
    profile: Profile | None = None
    memory: int | None = None

    @property
    def name(self) -> str:
        return f"{self.profile.name} (virtual)" if self.profile else "uncuda virtual GPU"

    @property
    def capacity(self) -> int:
        return self.memory or (self.profile.memory if self.profile else host_memory())


def visible_count(count: int, listed: str | None) -> int:
    """As in CUDA, the list ends at its first invalid entry, and a repeat voids it."""
    if listed is None:
        return count
    seen: list[int] = []
    for entry in map(str.strip, listed.split(",")):
        if not re.fullmatch("[0-9]{1,9}", entry) or int(entry) >= count:
            break
        if int(entry) in seen:
            return 0
        seen.append(int(entry))
    return len(seen)


class VirtualGpu:
    """Methods named as in `torch.cuda` become the functions of the device module."""

    def __init__(self, device_type: str, quiet: bool) -> None:
        self.library = SimLibrary(device_type, quiet)
        self._hardware = Hardware()
        self._count = 0
        self._started = False
        self._fractions: dict[int, float] = {}
        self._generators: list[Any] = []
        self.default_generators: list[Any] = []

    def configure(
        self, hardware: Hardware, variables: Mapping[str, str], listed: str | None
    ) -> None:
        count = visible_count(hardware.gpus, listed)
        source = next((name for name in _ALLOCATOR_VARIABLES if variables.get(name)), "")
        sizes = workspaces(hardware.profile, torch_release(), variables)
        settings = os.fsencode(variables.get(source, ""))
        try:
            self.library.call("configure", count, hardware.capacity, *sizes, settings)
        except RuntimeError as error:
            raise ValidationError(f"{source}: {error}") from None
        self._hardware, self._count = hardware, count
        self._fractions.clear()
        self._generators += map(self.library.default_generator, range(len(self._generators), count))
        self.default_generators[:] = self._generators[:count]

    def switch_off(self) -> None:
        self._count, self._started = 0, False
        self.library.call("switch_off")

    def has_been_used(self) -> bool:
        allocations = (self.library.memory_stats(at)["allocation"] for at in range(self._count))
        return any(stats["all"]["allocated"] for stats in allocations)

    def _index_of(self, device: Any = None) -> int:
        return int(streams.resolve(device).index)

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
        torch._C._accelerator_setDeviceIndex(self._index_of(device))

    @contextlib.contextmanager
    def device(self, device: Any) -> Iterator[None]:
        previous = self.current_device()
        self.set_device(device)
        try:
            yield
        finally:
            self.set_device(previous)

    def synchronize(self, device: Any = None) -> None:
        torch._C._accelerator_synchronizeDevice(self._index_of(device))

    def can_device_access_peer(self, device: Any, peer_device: Any) -> bool:
        return self._index_of(device) != self._index_of(peer_device)

    def get_device_properties(self, device: Any = None) -> DeviceProperties:
        index, hardware = self._index_of(device), self._hardware
        if index >= self._count:
            raise AssertionError("Invalid device id")
        properties = DeviceProperties(hardware.name, hardware.capacity, index)
        properties.major, properties.minor = self.get_device_capability()
        return properties

    def get_device_name(self, device: Any = None) -> str:
        return self.get_device_properties(device).name

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        return self._hardware.profile.capability if self._hardware.profile else NOMINAL_CAPABILITY

    def is_tf32_supported(self) -> bool:
        return self.get_device_capability() >= (8, 0)

    def is_bf16_supported(self, including_emulation: bool = True) -> bool:
        return including_emulation or self.get_device_capability() >= (8, 0)

    def get_amp_supported_dtype(self) -> list[Any]:
        return [torch.float16, torch.bfloat16, torch.float32]

    def memory_stats_as_nested_dict(self, device: Any = None) -> dict[str, Any]:
        return {**memory.empty_stats(), **self.library.memory_stats(self._index_of(device))}

    def memory_stats(self, device: Any = None) -> dict[str, int]:
        return memory.flatten(self.memory_stats_as_nested_dict(device))

    def _bytes(self, kind: str, field: str, device: Any = None) -> int:
        return int(self.library.memory_stats(self._index_of(device))[f"{kind}_bytes"]["all"][field])

    memory_allocated = functools.partialmethod(_bytes, "allocated", "current")
    max_memory_allocated = functools.partialmethod(_bytes, "allocated", "peak")
    memory_reserved = functools.partialmethod(_bytes, "reserved", "current")
    max_memory_reserved = functools.partialmethod(_bytes, "reserved", "peak")

    def mem_get_info(self, device: Any = None) -> tuple[int, int]:
        total = self._hardware.capacity
        return max(total - self.memory_reserved(device), 0), total

    def reset_peak_memory_stats(self, device: Any = None) -> None:
        self.library.call("reset_peaks", self._index_of(device))

    def reset_accumulated_memory_stats(self, device: Any = None) -> None:
        self.library.call("reset_totals", self._index_of(device))

    def empty_cache(self) -> None:
        self.library.call("empty_cache")

    def get_per_process_memory_fraction(self, device: Any = None) -> float:
        return self._fractions.get(self._index_of(device), 1.0)

    def set_per_process_memory_fraction(self, fraction: float, device: Any = None) -> None:
        memory.check_fraction(fraction)
        self.library.call("set_memory_fraction", self._index_of(device), float(fraction))
        self._fractions[self._index_of(device)] = float(fraction)

    def _generator(self, device: Any = None) -> Any:
        return self._generators[self._index_of(device)]

    def manual_seed(self, seed: int) -> None:
        if self.is_available():
            self._generator().manual_seed(int(seed))

    def manual_seed_all(self, seed: int) -> None:
        for generator in self.default_generators:
            generator.manual_seed(int(seed))

    def seed(self) -> None:
        self._generator().seed()

    def seed_all(self) -> None:
        if self.is_available():
            self.manual_seed_all(self._generator().seed())

    def initial_seed(self) -> int:
        return int(self._generator().initial_seed())

    def get_rng_state(self, device: Any = None) -> Any:
        return self._generator(device).get_state()

    def get_rng_state_all(self) -> list[Any]:
        return [self.get_rng_state(index) for index in range(self._count)]

    def set_rng_state(self, new_state: Any, device: Any = None) -> None:
        self._generator(device).set_state(new_state.cpu())

    def set_rng_state_all(self, new_states: Any) -> None:
        for index, state in enumerate(new_states):
            self.set_rng_state(state, index)


def register(device_type: str, quiet: bool) -> VirtualGpu:
    """Load the device, and make it `torch.<device_type>`."""
    gpu = VirtualGpu(device_type, quiet)
    module = ModuleType(f"torch.{device_type}", __doc__)
    members = vars(module)
    for name in vars(VirtualGpu):
        if not name.startswith("__"):
            members[name] = getattr(gpu, name)
    for name in ("Stream", "Event", "current_stream", "default_stream", "set_stream"):
        members[name] = getattr(streams, name)
    members["default_generators"] = gpu.default_generators
    # Without this, activation checkpointing would not save the random state.
    members["_initialized"] = True
    members["stream"] = Selection
    # torch's own formatting, which reads the counters through `torch.cuda`.
    members["memory_summary"] = copy_of(inspect.unwrap(torch.cuda.memory_summary))
    torch._register_device_module(device_type, module)
    return gpu
