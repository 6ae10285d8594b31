"""Machines made of stand-in vendor libraries and a sysfs tree, for the doctor to examine."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from support import ROOT

SOURCES = ROOT / "tests" / "stand_ins" / "native" / "devices"
VENDOR_FILES = ROOT / ".venv" / "vendor"
LIBRARIES = {
    "nvidia": ["libcuda.so.1", "libcudart.so.13", "libnvidia-ml.so.1"],
    "amd": ["libamdhip64.so.7", "librocm_smi64.so.1"],
    "intel": ["libze_loader.so.1"],
    "opencl": ["libOpenCL.so.1"],
    "ascend": ["libascendcl.so", "libdcmi.so"],
    "cambricon": ["libcndev.so"],
    "metal": ["Metal"],
}
# Its source, then its devices' PCI vendor, class and kernel driver.
VENDORS = {
    "nvidia": ("nvidia", 0x10DE, 0x030200, "nvidia"),
    "amd": ("amd", 0x1002, 0x120000, "amdgpu"),
    "intel": ("intel", 0x8086, 0x030000, "xe"),
    "huawei": ("ascend", 0x19E5, 0x120000, "devdrv_device_driver"),
    "cambricon": ("cambricon", 0xCABC, 0x120000, "cambricon-drv"),
}


class Device(NamedTuple):
    name: str
    address: str
    total_mb: int
    free_mb: int
    allocatable_mb: int | None = None  # all that is free, unless given

    def __str__(self):
        capacity = self.free_mb if self.allocatable_mb is None else self.allocatable_mb
        return f"{self.name}|{self.address}|{self.total_mb}|{self.free_mb}|{capacity};"


def compile_stand_in(source, *flags, declarations=ROOT / "src"):
    headers = [VENDOR_FILES / "nvidia/cu13/include", VENDOR_FILES / "hip/usr/include"]
    command = ["c++", "-std=c++20", f"-I{declarations}", *(f"-isystem{path}" for path in headers)]
    return subprocess.run(
        [*command, *flags, SOURCES / f"{source}.cpp"], capture_output=True, text=True
    )


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="uncuda-stand-ins-")


@functools.cache
def library_folder(source):
    """Compiled once in each test process."""
    folder = Path(_scratch().name) / source
    folder.mkdir()
    first, *others = LIBRARIES[source]
    result = compile_stand_in(source, "-shared", "-fPIC", "-o", folder / first)
    assert result.returncode == 0, result.stderr
    for name in others:
        (folder / name).symlink_to(first)
    return folder


def add_pci_device(sysfs, address, vendor, pci_class, driver=None, device=0x1234):
    folder = Path(sysfs) / "bus/pci/devices" / address
    folder.mkdir(parents=True)
    for name, number in [("vendor", vendor), ("device", device), ("class", pci_class)]:
        (folder / name).write_text(f"{number:#x}\n")
    if driver:
        (folder / "driver").symlink_to(f"../../drivers/{driver}")


def machine(**devices_by_vendor):
    """The variables for a machine with these devices, their drivers and their libraries."""
    sysfs = tempfile.mkdtemp(dir=_scratch().name)
    (Path(sysfs) / "bus/pci/devices").mkdir(parents=True)
    variables = {"UNCUDA_SYSFS_ROOT": sysfs}
    variables.update(dict.fromkeys(["CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "NEUWARE_HOME"], ""))
    folders = []
    for vendor, devices in devices_by_vendor.items():
        source, *pci = VENDORS[vendor]
        folders.append(str(library_folder(source)))
        variables[f"STAND_IN_{vendor.upper()}"] = "".join(map(str, devices))
        for device in devices:
            add_pci_device(sysfs, device.address, *pci)
    return {**variables, "LD_LIBRARY_PATH": os.pathsep.join(folders)}


def nvidia_gpu(total_mb, free_mb=None, allocatable_mb=None):
    """The variables for one NVIDIA GPU. Allocations fail beyond `allocatable_mb`."""
    free_mb = total_mb if free_mb is None else free_mb
    return machine(
        nvidia=[Device("NVIDIA A100", "0000:3b:00.0", total_mb, free_mb, allocatable_mb)]
    )


def faults(**by_function):
    """The variables that make functions return a status, "crash", "exit", "hang" or "print"."""
    return {f"STAND_IN_FAULT_{function}": fault for function, fault in by_function.items()}
