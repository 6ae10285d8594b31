"""Rewriting users' source code as device-neutral PyTorch. It needs no torch."""

from __future__ import annotations

import os

from uncuda.exceptions import PortError

from ..scan.code import Unreadable
from ..scan.source import Text
from . import files


def port_file(path: str | os.PathLike[str], mode: str = "neutral", write: bool = False) -> str:
    """The file's new text, which `write` also saves, with a backup."""
    path = os.fspath(path)
    if mode not in files.MODES:
        raise PortError(f"mode must be one of {', '.join(files.MODES)}, not {mode!r}")
    try:
        ported = files.port(path, mode)
        if write and ported.new != ported.old:
            files.save(path, ported)
    except Unreadable as error:
        raise PortError(f"cannot port {path}: {error.reason}") from None
    except (OSError, RecursionError) as error:
        raise PortError(f"cannot port {path}: {error}") from None
    return Text(path, ported.new).text
