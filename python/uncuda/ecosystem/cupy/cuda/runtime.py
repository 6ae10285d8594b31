"""The runtime's calls that go with a launch."""

from ..._missing import refuse_other_names
from .device import Device, get_device_id

is_hip = False
getDevice = get_device_id


class CUDARuntimeError(RuntimeError):
    """For programs that catch it."""


def setDevice(device: int) -> None:
    Device(device).use()


def deviceSynchronize() -> None:
    Device().synchronize()


refuse_other_names(globals())
