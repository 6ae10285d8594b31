"""Finding a clang that can compile CUDA, and the LLVM library that it came with."""

from __future__ import annotations

import functools
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from uncuda._base import settings
from uncuda.exceptions import BuildError, ValidationError

from . import compilers, systems

OLDEST, NEWEST = 16, 23
#: The release that the tests use, which is preferred.
TESTED = 19
HOW_TO_INSTALL = f"install clang ({systems.HERE.how_to_get_clang.format(release=TESTED)})"
_HOMEBREW = ("/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew")


@dataclass(frozen=True)
class Clang:
    program: str
    version: str
    #: libLLVM, of the same release.
    library: str
    #: Where its own headers are, such as stddef.h.
    headers: str
    #: Changes when it is installed again.
    modified_ns: int

    @property
    def release(self) -> int:
        return int(self.version.partition(".")[0])

    @property
    def openmp_library(self) -> Path | None:
        """Its libomp, if that and its header are installed."""
        prefix = Path(os.path.realpath(self.program)).parents[1]
        has_header = Path(self.headers, "omp.h").exists()
        return next(prefix.glob(f"lib*/libomp{systems.HERE.suffix}"), None) if has_header else None


def _output(*command: str) -> str:
    result = compilers.execute(command)
    return os.fsdecode(result.stdout).strip() if result.returncode == 0 else ""


def _library(program: str) -> str:
    """The one that it loads, or else one that was installed beside it."""
    real = Path(os.path.realpath(program))
    if loaded := re.search(r"libLLVM[-.]\S* => (/.*) \(", _output("ldd", str(real))):
        return loaded[1]
    patterns = ("lib*/libLLVM.so*", "lib*/libLLVM.dylib")
    beside = (path for pattern in patterns for path in real.parent.parent.glob(pattern))
    return next(map(str, beside), "")


def _examine(program: str) -> Clang | str:
    """Returns the reason if it cannot be used."""
    questions = [
        functools.partial(_output, program, "--version"),
        functools.partial(_output, program, "-print-resource-dir"),
        functools.partial(_library, program),
    ]
    version, resources, library = compilers.in_parallel(questions)
    described = re.search(r"clang version ((\d+)[.\d]*)", version)
    if described is None:
        return f"{program} does not run as clang"
    if int(described[2]) < OLDEST:
        return f"{program} is release {described[2]}, and {OLDEST} or later is needed"
    if not library:
        return f"{program} came without libLLVM"
    headers = os.path.join(resources, "include")
    if not os.path.isdir(os.path.join(headers, "cuda_wrappers")):
        return f"{program} came without its headers for CUDA"
    return Clang(program, described[1], library, headers, os.stat(program).st_mtime_ns)


def _candidates(path: str) -> Iterator[str]:
    folders = [path, os.path.join(sys.prefix, "bin")]
    folders += [f"{prefix}/opt/llvm/bin" for prefix in _HOMEBREW]
    names = [f"clang-{TESTED}", "clang", *(f"clang-{n}" for n in range(NEWEST, OLDEST - 1, -1))]
    for name in names:
        for folder in folders:
            if found := shutil.which(name, path=folder):
                yield os.path.abspath(found)


def parse_name(named: str) -> str | None:
    """The program that a value of UNCUDA_CLANG names."""
    if named.lower() == "none":
        return None
    if found := shutil.which(named):
        return os.path.abspath(found)
    raise ValidationError(f"UNCUDA_CLANG must be a program that exists, or none, not {named!r}")


@functools.cache
def _search(named: str | None, path: str) -> Clang | str:
    if named is None:
        reasons = []
        for examined in map(_examine, _candidates(path)):
            if isinstance(examined, Clang):
                return examined
            reasons.append(examined)
        return reasons[0] if reasons else "clang was not found"
    program = parse_name(named)
    return _examine(program) if program else "UNCUDA_CLANG is none"


def search() -> Clang | str:
    """Returns the reason if there is none that can be used."""
    return _search(settings.variable("CLANG"), os.environ.get("PATH", os.defpath))


@functools.cache
def _host_folders(compiler: tuple[str, ...]) -> list[str]:
    command = ["env", "LC_ALL=C", *compiler, "-E", "-v", "-x", "c++", os.devnull]
    said = os.fsdecode(compilers.execute(command).stderr)
    listed = re.search(r"<\.\.\.> search starts here:\n(.*)End of search list", said, re.DOTALL)
    if listed is None:
        raise BuildError(f"{compiler[0]} does not say where the system's headers are")
    lines = (line.strip() for line in listed[1].splitlines())
    return [os.path.normpath(line) for line in lines if not line.endswith("(framework directory)")]


def system_headers(clang: Clang) -> list[str]:
    """Flags for the host compiler's headers, since its libraries are the ones that are linked."""
    flags = ["-nostdinc"]
    for folder in _host_folders(tuple(compilers.find())):
        if os.path.exists(os.path.join(folder, "stdarg.h")):
            # The compiler's private folder. What clang's lacks, such as quadmath.h, still serves.
            flags += [f"-isystem{clang.headers}", f"-idirafter{folder}"]
        else:
            flags.append(f"-isystem{folder}")
    return flags
