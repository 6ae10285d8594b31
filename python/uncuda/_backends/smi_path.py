"""Putting uncuda's nvidia-smi on PATH, and finding the machine's own."""

from __future__ import annotations

import glob
import os
import shutil
import sys

from uncuda._base.platform import system
from uncuda._base.settings import Options
from uncuda._tables.backends import RECORDS

_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin")
COMMAND = os.path.join(_FOLDER, "nvidia-smi")
# That of any installation of uncuda.
_OURS = os.path.join("uncuda", "_backends", "bin")


def _path_without_ours() -> str:
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    return os.pathsep.join(folder for folder in folders if not folder.endswith(_OURS))


def real() -> str | None:
    return shutil.which("nvidia-smi", path=_path_without_ours())


def variables() -> dict[str, str]:
    """Those that make `nvidia-smi` mean ours."""
    path = os.pathsep.join(filter(None, (_FOLDER, _path_without_ours())))
    return {"PATH": path, "_UNCUDA_PYTHON": sys.executable}


def variables_before_torch(options: Options) -> dict[str, str]:
    """For a program that is yet to choose its back end. In doubt, activation will add ours."""
    if not options.report_cuda:
        is_wanted = False
    elif options.backend is not None:
        is_wanted = not RECORDS[options.backend].answers_to_cuda
    else:
        is_wanted = real() is None and not _may_have_rocm_or_cuda()
    if is_wanted:
        return variables()
    return {"PATH": _path_without_ours()} if "PATH" in os.environ else {}


def _may_have_rocm_or_cuda() -> bool:
    if not any(map(glob.glob, system.DRIVER_FILES["cuda"] + system.DRIVER_FILES["rocm"])):
        return False
    from . import guess

    return guess.choose("auto").answers_to_cuda
