"""What raw kernels need of `cupy.cuda`."""

from uncuda._cuda_source import toolkit as _toolkit

from ..._missing import refuse_other_names
from . import compiler, device, driver, function, memory, runtime, stream
from .compiler import compile_with_cache
from .device import Device, get_device_id
from .function import Function, Module
from .memory import MemoryPointer, UnownedMemory
from .stream import ExternalStream, Stream, get_current_stream

__all__ = [
    "Device",
    "ExternalStream",
    "Function",
    "MemoryPointer",
    "Module",
    "Stream",
    "UnownedMemory",
    "compile_with_cache",
    "compiler",
    "device",
    "driver",
    "function",
    "get_cuda_path",
    "get_current_stream",
    "get_device_id",
    "is_available",
    "memory",
    "runtime",
    "stream",
]


def get_cuda_path() -> str:
    return str(_toolkit.home())


def is_available() -> bool:
    """Libraries ask this before they compute with CuPy's arrays, which they cannot here."""
    return False


refuse_other_names(globals())
