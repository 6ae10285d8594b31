"""What differs between Linux's and macOS's compilers and linkers."""

from __future__ import annotations

import sys
from typing import NamedTuple

from uncuda._base import paths


class System(NamedTuple):
    #: Of shared libraries.
    suffix: str
    #: The ends of the names of C++ files that are for other systems.
    foreign_sources: tuple[str, ...]
    how_to_get_compiler: str
    how_to_get_clang: str
    #: For code that shares torch's threads.
    openmp: tuple[str, ...]
    #: A CUDA build of torch has loaded the real functions, which must not replace a library's own.
    own_symbols_first: tuple[str, ...]
    #: For a library that needs no C++ runtime, which takes long to link.
    c_libraries_only: tuple[str, ...]
    has_linker_scripts: bool


_LINUX = System(
    suffix=".so",
    foreign_sources=("_macos.cpp",),
    how_to_get_compiler="install g++ 11 or later",
    how_to_get_clang="`apt install clang-{release}`, or `conda install -c conda-forge clang`",
    openmp=("-fopenmp",),
    own_symbols_first=("-Wl,-Bsymbolic-functions",),
    c_libraries_only=("-nodefaultlibs", "-lm", "-lc", "-lgcc"),
    has_linker_scripts=True,
)
_MACOS = System(
    suffix=".dylib",
    foreign_sources=("_linux.cpp",),
    how_to_get_compiler="run `xcode-select --install`",
    how_to_get_clang="`brew install llvm`",
    # Apple's clang has OpenMP but no runtime for it. torch brings one, with its header.
    openmp=("-Xclang", "-fopenmp", "-lomp"),
    own_symbols_first=(),
    c_libraries_only=(),
    has_linker_scripts=False,
)

HERE = _MACOS if sys.platform == "darwin" else _LINUX
#: The library that runs kernels.
ENGINE = paths.LIBRARIES / f"libuncuda_kernels{HERE.suffix}"
