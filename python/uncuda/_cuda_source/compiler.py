"""Chooses the compiler for a source; and links the results."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
import shutil
import sys

from uncuda._base import missing_parts
from uncuda._base.paths import LIBRARIES
from uncuda._build import cccl, clang, compilers, systems
from uncuda.exceptions import BuildError

from . import toolkit, translation, with_clang, with_host_compiler
from .source import Compiled, Setting, Source

_NVIDIA_LIBRARY = re.compile(
    rf"(-l|-l:lib|(.*/)?lib)({'|'.join(toolkit.LIBRARIES)}|cudnn|nccl|c10_cuda|torch_cuda\w*)"
    r"(_static)?(\.so[.\d]*|\.dylib|\.a)?"
)
_SLOW = (
    "uncuda: kernels will be slow, and casts and shifts out of range will have the host's meaning"
)


def is_nvidia_library(flag: str) -> bool:
    return _NVIDIA_LIBRARY.fullmatch(flag) is not None


def choices() -> object:
    """What decides the code of a CUDA source, other than the source and the host's compiler."""
    return clang.search(), translation.architecture(), with_clang.uses_fibers(), cccl.folder()


def first_error(error: Exception) -> str:
    lines = re.sub(r"\x1b\[[\d;]*m", "", str(error)).splitlines() or [""]
    return next((line for line in lines if "error:" in line), lines[0]).replace(" error:", "")


def _compile_cuda(source: Source, output: str, setting: Setting) -> Compiled:
    found = clang.search()
    if isinstance(found, str):
        compiled = with_host_compiler.compile_source(source, output, setting.folder)
        compiled.notice = f"{_SLOW}, since {found}; {clang.HOW_TO_INSTALL} for the fast path\n"
        return compiled
    try:
        return with_clang.compile_cuda(found, source, output, setting)
    except BuildError as error:
        rejection = error
    # nvcc and GCC accept some code that clang does not.
    try:
        compiled = with_host_compiler.compile_source(source, output, setting.folder)
    except translation.ClangIsNeeded:
        raise rejection from None
    except BuildError:
        # clang's errors are about the code as it was written, if they are about the code at all.
        if re.search(r":\d+: .*error:", str(rejection)):
            raise rejection from None
        raise
    if setting.precompiles:
        # The fault may lie with the precompiled headers.
        with contextlib.suppress(BuildError):
            afresh = dataclasses.replace(setting, precompiles=False)
            return with_clang.compile_cuda(found, source, output, afresh)
    compiled.details = f"{rejection}\n"
    compiled.notice = f"{_SLOW}, until clang accepts {source.path}: {first_error(rejection)}\n"
    return compiled


def compile_source(source: Source, output: str, setting: Setting) -> Compiled:
    """Raises BuildError."""
    if source.is_cuda:
        return _compile_cuda(source, output, setting)
    if setting.precompiles and source.is_translated and not source.uses_openmp:
        found = clang.search()
        # The host's compiler has the last word on C++.
        with contextlib.suppress(BuildError):
            if isinstance(found, clang.Clang):
                return with_clang.compile_cpp(found, source, output, setting)
    return with_host_compiler.compile_source(source, output, setting.folder)


@functools.cache
def tell_once(notice: str) -> None:
    sys.stderr.write(notice)


def with_engine(flags: list[str]) -> list[str]:
    """The linker's flags, with our engine in place of NVIDIA's libraries."""
    if not systems.ENGINE.exists():
        raise missing_parts.explain("engine for kernels", f"there is no {systems.ENGINE}")
    engine = [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-luncuda_kernels", "-pthread"]
    engine += systems.HERE.own_symbols_first
    return [*(flag for flag in flags if not is_nvidia_library(flag)), *engine]


def link_quickly(flags: list[str], folder: str) -> str:
    """gold reads torch's libraries in a third of the time. The usual linker has the last word."""
    if shutil.which("ld.gold"):
        with contextlib.suppress(BuildError):
            return run(["-fuse-ld=gold", *flags], folder)
    return run(flags, folder)


def run(flags: list[str], folder: str | None = None) -> str:
    """Run the host compiler as it is, and return its warnings."""
    return translation.messages(compilers.run(flags, folder))
