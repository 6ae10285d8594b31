"""What programs and `triton.testing` ask of Triton's driver, in place of a GPU's."""

from __future__ import annotations

import sys
from typing import Any

import torch

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._torch.cuda.devices import Devices


class _Driver:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._devices = devices = Devices(target)
        self.utils = self
        self.get_current_device = devices.current_device
        self.set_current_device = devices.set_device
        self.get_device_capability = devices.get_device_capability

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Triton's driver has no `{name}` while kernels run on the CPU")

    def get_current_target(self) -> Any:
        major, minor = self.get_device_capability()
        # torch reads a kernel's IR to learn which arguments it writes.
        wants_ir = sys._getframe(1).f_globals.get("__name__", "").endswith("triton_kernel_wrap")
        name = "cuda" if wants_ir or _core.caller_sees_cuda(1) else self._target.device_type
        return sys.modules["triton.backends.compiler"].GPUTarget(name, 10 * major + minor, 32)

    def get_active_torch_device(self) -> Any:
        return torch.device("cuda", self.get_current_device())

    def get_current_stream(self, device: Any = None) -> int:
        return int(torch.cuda.current_stream(device).cuda_stream)

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_device_properties(self, device: Any) -> dict[str, int]:
        properties = self._devices.get_device_properties(device)
        return {
            "multiprocessor_count": properties.multi_processor_count,
            "warpSize": properties.warp_size,
            "sm_clock_rate": properties.clock_rate,
            "mem_clock_rate": properties.memory_clock_rate,
            "mem_bus_width": properties.memory_bus_width,
            # A CPU has no such limits; kernels are sized as for a modest GPU.
            "max_num_regs": 64 * 1024,
            "max_shared_mem": 48 * 1024,
        }

    def get_benchmarker(self) -> Any:
        return sys.modules["triton.testing"].do_bench

    def get_empty_cache_for_benchmark(self) -> Any:
        return torch.empty(0, device=self.get_active_torch_device())

    def clear_cache(self, cache: Any) -> None:
        """There is no GPU cache to flush between timings."""


def install(target: Target, journal: Journal) -> None:
    config = sys.modules["triton.runtime.driver"].driver
    driver = _Driver(target)
    for name in ("default", "active"):
        # Later releases hold them behind properties.
        journal.set(config, f"_{name}" if f"_{name}" in vars(config) else name, driver)
