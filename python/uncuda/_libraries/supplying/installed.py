"""Tells an installed package that needs CUDA from a vendor's port and from a namesake."""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
import re
from collections.abc import Callable, Iterable
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from pathlib import Path

_CUDA_LIBRARIES = (b"libc10_cuda.so", b"libc10_hip.so", b"c10_cuda.dll", b"c10_hip.dll")
_EXTENSIONS = f"*{EXTENSION_SUFFIXES[-1]}"


@functools.cache
def _links_cuda(extension: str | Path) -> bool:
    """Or ROCm. A vendor's port may keep the extension's name, but links its own runtime."""
    with (
        contextlib.suppress(OSError, ValueError),
        open(extension, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return any(content.find(name) >= 0 for name in _CUDA_LIBRARIES)
    return False


def _absent_or_for_cuda(extensions: Iterable[str]) -> bool:
    found = filter(None, map(PathFinder.find_spec, extensions))
    return all(_links_cuda(extension.origin or "") for extension in found)


def _flash_attn(folder: Path) -> bool:
    interface = folder / "flash_attn_interface.py"
    if not interface.is_file():
        # flash-attention 4 installs only `cute`.
        return set(os.listdir(folder)) <= {"cute", "__pycache__"}
    source = interface.read_text(encoding="utf-8", errors="replace")
    # A port imports an extension of its own.
    imported = set(re.findall(r"^\s*import (flash_attn_\w+)", source, re.MULTILINE))
    is_upstream = bool(imported) and imported <= {"flash_attn_2_cuda", "flash_attn_cuda"}
    return is_upstream and _absent_or_for_cuda(imported)


def _xformers(folder: Path) -> bool:
    extensions = list(folder.glob(_EXTENSIONS))
    is_port = bool(extensions) and not any(map(_links_cuda, extensions))
    return (folder / "ops" / "fmha").is_dir() and not is_port


def _sageattention(folder: Path) -> bool:
    """Release 1 is all Triton, whose kernels run on every back end."""
    if extensions := list(folder.glob(_EXTENSIONS)):
        return any(map(_links_cuda, extensions))
    return (folder / "quant_per_block.py").is_file() and PathFinder.find_spec("triton") is None


def _apex(folder: Path) -> bool:
    """Older releases have `amp` and `parallel`, which ours lacks and which need no extension."""
    is_recent = (folder / "optimizers" / "fused_adam.py").is_file()
    return is_recent and not (folder / "amp").is_dir() and _absent_or_for_cuda(["amp_C"])


_TESTS: dict[str, Callable[[Path], bool]] = {
    "flash_attn": _flash_attn,
    "xformers": _xformers,
    "sageattention": _sageattention,
    "apex": _apex,
    # It imports without a GPU, and libraries may need all of it. `_libraries/cupy.py` adapts it.
    "cupy": lambda folder: False,
}


def needs_cuda(spec: ModuleSpec) -> bool:
    """Also true of the empty folder that uninstalling may leave."""
    folder = next(iter(spec.submodule_search_locations or ()), "")
    if not os.path.isdir(folder):
        return False
    return set(os.listdir(folder)) <= {"__pycache__"} or _TESTS[spec.name](Path(folder))
