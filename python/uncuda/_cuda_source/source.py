"""A file to compile, and what compiling it reports."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

_OLD_STANDARD = re.compile(r"-std=(c|gnu)\+\+(98|03|0x|11|1y|14)")
_PREPROCESSING = ("-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include")


@dataclass
class Source:
    path: str
    #: For host and device code, as GCC spells them.
    flags: list[str]
    is_cuda: bool = False
    is_translated: bool = True
    #: What nvcc gives to host code alone.
    host_flags: list[str] = field(default_factory=list)
    #: nvcc's -fmad.
    fuses: bool = True
    #: nvcc's -rdc: its device code may use that of other files.
    is_relocatable: bool = False

    @property
    def uses_openmp(self) -> bool:
        return "-fopenmp" in (*self.flags, *self.host_flags)


@dataclass
class Setting:
    """How a build goes about it. None of this changes what the code means."""

    #: Where paths start.
    folder: str | None = None
    #: Whether to keep the parsed library headers for the next build.
    precompiles: bool = False
    #: If set, the bitcode is left in files whose names begin with this.
    keep: str | None = None
    #: Whether the object goes straight into a program, whose libraries we choose.
    makes_program: bool = False


@dataclass
class Compiled:
    warnings: str
    #: Every file that was read.
    dependencies: list[str]
    #: For a verbose build.
    details: str = ""
    #: One line on why the code is slower than it could be, for any build.
    notice: str = ""
    link_flags: list[str] = field(default_factory=list)


def is_cuda_file(path: str) -> bool:
    return path.endswith((".cu", ".cuh"))


def with_standard(flags: list[str]) -> list[str]:
    """Our headers need C++17."""
    return ["-std=c++17", *(flag for flag in flags if not _OLD_STANDARD.fullmatch(flag))]


def split_preprocessing(flags: list[str]) -> tuple[list[str], list[str]]:
    """The preprocessor's flags, and the others."""
    preprocessing, others, words = [], [], iter(flags)
    for flag in words:
        if flag in _PREPROCESSING:
            preprocessing += [flag, next(words, "")]
        elif flag.startswith(_PREPROCESSING):
            preprocessing.append(flag)
        else:
            others.append(flag)
    return preprocessing, others
