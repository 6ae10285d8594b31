"""The back end that activation would choose here, as far as can be told without torch."""

from __future__ import annotations

import glob
import platform
import sys

from .. import _context, _settings
from .._backends.records import HARDWARE, RECORDS, Backend, Record

# /dev/dxg is how WSL shows any GPU.
_DEVICE_FILES = {
    Backend.CUDA: ("/dev/nvidiactl", "/dev/dxg"),
    Backend.ROCM: ("/dev/kfd", "/dev/dxg"),
    Backend.XPU: ("/dev/dri/renderD*", "/dev/dxg"),
}


def choose(asked: str | None) -> Record:
    if chosen := _settings.Options.resolve(asked).backend:
        return RECORDS[chosen]
    packages = _context.context()["packages"]
    for record in map(RECORDS.__getitem__, HARDWARE):
        if record.adapter:
            found = record.adapter in packages
        elif record.build_tag:
            # With no torch installed yet, the hardware decides; any screen has a render node.
            torch = packages.get("torch")
            built = torch[record.build_tag] if torch else record.backend is Backend.CUDA
            found = bool(built) and any(map(glob.glob, _DEVICE_FILES[record.backend]))
        else:
            is_apple = (sys.platform, platform.machine()) == ("darwin", "arm64")
            found = record.backend is Backend.MPS and is_apple
        if found:
            return record
    return RECORDS[Backend.SIM]
