"""The back end that activation would choose here, as far as can be told without torch."""

from __future__ import annotations

import glob
import platform
import sys

from uncuda._base import settings
from uncuda._base.platform import system
from uncuda._tables.backends import HARDWARE, RECORDS, Backend, Record

from . import installed


def has_device_files(backend: Backend) -> bool:
    return any(map(glob.glob, system.DRIVER_FILES[backend.value]))


def choose(asked: str | None) -> Record:
    if chosen := settings.Options.resolve(asked).backend:
        return RECORDS[chosen]
    packages = installed.context()["packages"]
    for record in map(RECORDS.__getitem__, HARDWARE):
        if record.adapter:
            found = record.adapter in packages
        elif record.build_tag:
            # With no torch installed yet, the hardware decides; any screen has a render node.
            torch = packages.get("torch")
            built = torch[record.build_tag] if torch else record.backend is Backend.CUDA
            found = bool(built) and has_device_files(record.backend)
        else:
            is_apple = (sys.platform, platform.machine()) == ("darwin", "arm64")
            found = record.backend is Backend.MPS and is_apple
        if found:
            return record
    return RECORDS[settings.HOST_BACKEND]
