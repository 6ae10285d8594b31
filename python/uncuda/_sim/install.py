"""What activation does for the virtual GPU beyond what it does for any vendor's device."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch

from uncuda._backends import visible_devices
from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.host import host_memory_limit
from uncuda._base.journal import Journal
from uncuda._torch.redirect import routes

from . import array_interface, device, inductor, sharing
from .hardware import Hardware
from .native import SimLibrary
from .pools import Pools
from .snapshots import Snapshots

_gpu: device.VirtualGpu | None = None


def load(quiet: bool, alongside: Sequence[str] = ()) -> device.VirtualGpu:
    """Raises BuildError if the device cannot be had."""
    global _gpu
    if _gpu is None:
        _gpu = device.register("sim", quiet, alongside)
    return _gpu


def switch_on(target: Target, journal: Journal) -> None:
    gpu, hardware = load(target.options.quiet), Hardware.of(target.options)
    gpu.library.call("limit_host_memory", host_memory_limit(), not target.options.no_compute)

    def configure(variables: dict[str, str]) -> None:
        listed = variables.get(visible_devices.CUDA_VARIABLE)
        gpu.configure(hardware, variables, listed)
        if listed and not listed.startswith("-") and not gpu.is_available():
            log.warn_once(
                f"CUDA_VISIBLE_DEVICES={listed} selects none of the {hardware.gpus} virtual "
                "GPU(s), so the program sees no CUDA; --gpus N provides more"
            )

    # CUDA reads its variables when it starts, which is often after the program has set them.
    def on_change(name: str, value: str) -> None:
        if ("CUDA" in name or "CUBLAS" in name or "ALLOC" in name) and not gpu.has_been_used():
            configure({**os.environ, name: value})
        elif name == "CUBLAS_WORKSPACE_CONFIG":
            # torch reads this one again for each new workspace.
            gpu._size_workspaces({**os.environ, name: value})

    journal.on_undo(gpu.switch_off)
    configure(dict(os.environ))
    journal.when_variable_is_set(on_change)
    target.description = (
        f"{gpu.device_count()} x {hardware.name}, {hardware.capacity / 2**30:.4g} GiB"
    )


def _on_calling_thread(original: Callable[..., Any]) -> Callable[..., Any]:
    """A device thread would only add a hand-over, and a second team of OpenMP threads.

    The engine also counts devices just once, which may have been before this one existed.
    """

    def run_backward(*args: Any, **kwargs: Any) -> Any:
        with torch.autograd.set_multithreading_enabled(False):
            return original(*args, **kwargs)

    return run_backward


def _naming_cuda(original: Callable[..., Any]) -> Callable[..., Any]:
    def numpy(self: Any, *, force: bool = False) -> Any:
        if not force and self.device.type == "sim":
            raise TypeError(
                f"can't convert cuda:{self.device.index} device type tensor to numpy. "
                "Use Tensor.cpu() to copy the tensor to host memory first."
            )
        return original(self, force=force)

    return numpy


def _known_to_dlpack(original: Callable[..., Any]) -> Callable[..., Any]:
    """As torch's own capsules say. Told "CUDA", a library would call the real driver."""

    def __dlpack_device__(self: Any) -> Any:
        if self.device.type != "sim":
            return original(self)
        return torch.utils.dlpack.DLDeviceType.kDLExtDev, self.device.index

    return __dlpack_device__


def _profiling_the_device(library: SimLibrary, original: Callable[..., Any]) -> Callable[..., Any]:
    def __init__(self: Any, *args: Any, use_device: str | None = None, **kwargs: Any) -> None:
        if use_device != "sim":
            original(self, *args, use_device=use_device, **kwargs)
            return
        from .profiling import with_device_activity

        original(self, *args, **{**kwargs, "use_cpu": True})
        # Only now, or torch would look for CUPTI.
        self.use_device = "cuda"
        self.__class__ = with_device_activity(self.__class__, library)

    return __init__


def _offer_memory_tools(gpu: device.VirtualGpu, module: Any, journal: Journal) -> None:
    for part in (Snapshots(gpu.library), Pools(gpu.library)):
        for name in dir(part):
            if name.startswith("_cuda_") or not name.startswith("_"):
                journal.set(module, name, getattr(part, name))
    journal.set(torch._C, "_accelerator_emptyHostCache", module._host_emptyCache)
    journal.set(
        torch._C, "_accelerator_getAllocatorSettings", module._accelerator_getAllocatorSettings
    )


def integrate(gpu: device.VirtualGpu, device_type: str, journal: Journal) -> None:
    """Fit the device into the parts of torch that know only of CUDA."""
    routes.wrap(journal, torch.autograd.graph, "_engine_run_backward", None, _on_calling_thread)
    # Older releases of torch refuse an operator without derivatives, such as a collective.
    if not torch._C._dispatch_has_backend_fallback(torch._C.DispatchKey.AutogradPrivateUse1):
        library = torch.library.Library("_", "IMPL")
        library.fallback(torch.library.fallthrough_kernel, "AutogradPrivateUse1")
        journal.on_undo(library._destroy)
    sharing.install(device_type, journal)
    journal.when_imported(
        "torch._inductor.compile_fx", lambda: inductor.install(device_type, journal)
    )
    journal.when_imported("torchvision", lambda: gpu.library.call("register_library_autocast"))


def install(target: Target, journal: Journal) -> None:
    gpu = load(target.options.quiet)
    integrate(gpu, target.device_type, journal)
    _offer_memory_tools(gpu, getattr(torch, target.device_type), journal)
    profiling = functools.partial(_profiling_the_device, gpu.library)
    routes.wrap(journal, torch.autograd.profiler.profile, "__init__", None, profiling)
    routes.wrap(journal, torch.Tensor, "__dlpack_device__", None, _known_to_dlpack)
    routes.wrap(journal, torch.Tensor, "numpy", None, _naming_cuda)
    array_interface.install(journal)
