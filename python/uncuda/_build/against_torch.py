"""Compiling a folder of `src` against the installed torch."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path

import torch

from uncuda._base import paths
from uncuda.exceptions import BuildError

from . import compilers, systems

_FLAGS = (
    *("-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-fno-plt", "-fvisibility=hidden", "-pipe"),
    # Or some of torch's headers would bring in the declarations of all its operators.
    "-DAT_PER_OPERATOR_HEADERS",
    # GCC would spend a fifth of its time looking for garbage, of which there is little.
    "--param=ggc-min-heapsize=1500000",
)
# The virtual GPU only passes calls on to torch, and is no slower without these passes of GCC's.
_SKIPPED_PASSES = {
    "sim": "inline-functions schedule-insns2 tree-vectorize gcse tree-vrp ipa-cp "
    "expensive-optimizations"
}
# autocast_mode.h includes these, which declare every operator, and it calls none.
_SKIPPED_HEADERS = ("ATen.h", "NativeFunctions.h", "Operators.h")


def torch_folders(package: Path, prefix: Path) -> tuple[list[Path], Path]:
    """Return the include folders and the library folder.

    pip's torch keeps both inside its package, and conda's in the environment's prefix.
    """

    def first_with(kind: str, pattern: str) -> Path:
        for folder in (package / kind, prefix / kind):
            if any(folder.glob(pattern)):
                return folder
        raise BuildError(f"torch's {pattern} is in neither {package / kind} nor {prefix / kind}")

    include = first_with("include", "ATen/core/Tensor.h")
    folders = [include, include / "torch/csrc/api/include"]
    if (prefix / "conda-meta").is_dir() and include != prefix / "include":
        folders.append(prefix / "include")
    return folders, first_with("lib", "libtorch_cpu.*")


def _flags() -> list[str]:
    includes, libraries = torch_folders(Path(torch.__file__).parent, Path(sys.prefix))
    # Without it, torch's parallel_for compiles to a serial loop.
    has_openmp = torch.backends.openmp.is_available()
    return [
        *_FLAGS,
        *(systems.HERE.openmp if has_openmp else ()),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *(f"-I{folder}" for folder in (paths.SOURCES, paths.INCLUDE)),
        *(f"-isystem{folder}" for folder in includes),
        f"-L{libraries}",
    ]


def compile_library(part: str, output: Path) -> None:
    """All the sources make one unit, since most of the time goes on torch's headers."""
    unit = output.with_name(f"{part}.cpp")
    names = sorted(path.name for path in (paths.SOURCES / part).glob("*.cpp"))
    ours = (name for name in names if not name.endswith(systems.HERE.foreign_sources))
    unit.write_text("".join(f'#include "{part}/{name}"\n' for name in ours))
    (output.parent / "ATen").mkdir()
    for name in _SKIPPED_HEADERS:
        (output.parent / "ATen" / name).write_text("#include <ATen/core/Tensor.h>\n")
    skip = [
        f"-I{output.parent}",
        *(f"-fno-{name}" for name in _SKIPPED_PASSES.get(part, "").split()),
    ]
    link = ["-shared", "-lc10", "-ltorch_cpu", "-o", str(output)]
    result = compilers.run([*_flags(), *skip, str(unit), *link])
    if result.returncode != 0:
        errors = result.stderr.decode(errors="replace")
        lines = errors.splitlines()
        first = next((line for line in lines if "error" in line), lines[-1] if lines else "")
        raise BuildError(
            f"{result.args[0]} failed with status {result.returncode}: {first}".rstrip(": "),
            f"{shlex.join(result.args)}\n{errors}",
        )
