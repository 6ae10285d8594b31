"""Preprocesses, translates and compiles one source; and links the results."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from uncuda import _kernels
from uncuda._base import settings
from uncuda._base.paths import INCLUDE, LIBRARIES
from uncuda._build import compilers
from uncuda._tables import cuda_release
from uncuda.exceptions import BuildError

_OUR_HEADERS = [f"-I{INCLUDE / folder}" for folder in ("uncuda/cuda", "uncuda/torch", "")]
_AS_NVCC = [
    "-D__CUDACC__",
    "-D__CUDA_ARCH__=800",
    f"-D__CUDACC_VER_MAJOR__={cuda_release.MAJOR}",
    f"-D__CUDACC_VER_MINOR__={cuda_release.MINOR}",
    *("-include", "cuda_runtime.h"),
]
_FOR_KERNELS = [
    "-O3",
    "-march=native",
    "-fno-strict-aliasing",
    "-fno-trapping-math",
    "-fno-math-errno",
]
_NVIDIA_LIBRARY = re.compile(
    r"(-l|-l:lib|(.*/)?lib)(cuda|cudart|cudadevrt|culibos|cublas(Lt)?|cudnn|curand|cufft|cusparse"
    r"|cusolver|nccl|nvrtc|nvToolsExt|nvidia-ml|c10_cuda|torch_cuda\w*)(_static)?(\.so[.\d]*|\.a)?"
)
_LINE_MARKER = re.compile(rb'\n# (\d+) "((?:[^"\\\n]|\\.)*)"( 1)?')


@dataclass
class Compiled:
    warnings: str
    #: Every file that was read.
    dependencies: list[str]


def is_cuda_file(path: str) -> bool:
    return path.endswith((".cu", ".cuh"))


def is_nvidia_library(flag: str) -> bool:
    return _NVIDIA_LIBRARY.fullmatch(flag) is not None


def splits_kernels() -> bool:
    return settings.switch("SPLIT_KERNELS", True)


def include_folders(flags: list[str]) -> list[str]:
    folders = []
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        if match := re.fullmatch(r"(?:-I|-isystem)(.*)", flag):
            folders.append(match[1] or following)
    return folders


def library_folders(flags: list[str]) -> list[bytes]:
    """Build tools name torch's and Python's headers with a plain -I."""
    signs = ("ATen/core/Tensor.h", "torch/all.h", "Python.h")
    theirs = [
        folder
        for folder in include_folders(flags)
        if any(Path(folder, sign).exists() for sign in signs)
    ]
    return [os.fsencode(folder) for folder in (str(INCLUDE), *theirs)]


def _messages(result: subprocess.CompletedProcess[bytes]) -> str:
    """Raises them, if the compiler failed."""
    messages = result.stderr.decode(errors="replace")
    if result.returncode != 0:
        raise BuildError(messages.rstrip() or f"the compiler ended with status {result.returncode}")
    return messages


def _is_nvidia_header(path: Path) -> bool:
    """The folder alone does not tell: conda and Debian mix them with other libraries' headers."""
    if INCLUDE in path.parents or not any(
        (folder / "cuda_runtime_api.h").exists() for folder in path.parents[:4]
    ):
        return False
    with path.open("rb") as file:
        return re.search(rb"(?i)copyright.*nvidia", file.read(1000)) is not None


def _files_read(preprocessed: bytes, folder: str) -> list[str]:
    names = dict.fromkeys(match[2] for match in _LINE_MARKER.finditer(b"\n" + preprocessed))
    paths = (os.path.join(folder, os.fsdecode(re.sub(rb"\\(.)", rb"\1", name))) for name in names)
    return [path for path in paths if os.path.isfile(path)]


def _refuse(refusals: Iterable[tuple[bytes, int, str, str]]) -> None:
    if lines := [
        f"{os.fsdecode(file)}:{line}: error: {feature} cannot run on the virtual GPU; {advice}"
        for file, line, feature, advice in refusals
    ]:
        raise BuildError("\n".join(lines))


def _with_standard(flags: list[str]) -> list[str]:
    """Our headers need C++17."""
    old = re.compile(r"-std=(c|gnu)\+\+(98|03|0x|11|1y|14)")
    return ["-std=c++17", *(flag for flag in flags if not old.fullmatch(flag))]


def compile_source(
    source: str,
    output: str,
    flags: list[str],
    is_cuda: bool,
    folder: str | None = None,
    translate: bool = True,
) -> Compiled:
    """`flags` are the host compiler's, and paths start at `folder`. Raises BuildError."""
    flags = [*_with_standard(flags), "-fPIC", *(_FOR_KERNELS if is_cuda else [])]
    if not translate:
        files = _files_read(compilers.run(["-E", *flags, source], folder).stdout, folder or "")
        return Compiled(run([*flags, "-c", source, "-o", output], folder), files)
    ours = [*_OUR_HEADERS, *(_AS_NVCC if is_cuda else [])]
    preprocessed = compilers.run(["-E", "-dI", *ours, *flags, "-x", "c++", source], folder)
    libraries = library_folders(flags)
    # Even if that failed: the header that is missing may be one that is refused.
    text, refusals = _kernels.translate(preprocessed.stdout, libraries, "sim", True)
    _refuse(refusals)
    files = _files_read(preprocessed.stdout, folder or "")
    if header := next((file for file in files if _is_nvidia_header(Path(file))), None):
        raise BuildError(
            f"{source}: error: NVIDIA's header {header} cannot be used on the virtual GPU, "
            "and uncuda has none of that name; remove the #include that leads to it"
        )
    warnings = _messages(preprocessed)

    result = _compile_translated(text, flags, output, folder)
    return Compiled(warnings + _messages(result), files)


def _compile_translated(
    text: bytes, flags: list[str], output: str, folder: str | None
) -> subprocess.CompletedProcess[bytes]:
    with tempfile.NamedTemporaryFile(prefix="uncuda-", suffix=".ii") as file:
        file.write(text)
        file.flush()
        source = ["-c", "-x", "c++-cpp-output", file.name]
        return compilers.run([*_without_preprocessing(flags), *source, "-o", output], folder)


def _without_preprocessing(flags: list[str]) -> list[str]:
    kept, words = [], iter(flags)
    for flag in words:
        if flag in ("-D", "-U", "-I", "-isystem", "-include"):
            next(words, None)
        elif not flag.startswith(("-D", "-U", "-I", "-isystem")):
            kept.append(flag)
    return kept


def with_engine(flags: list[str]) -> list[str]:
    """The linker's flags, with our engine in place of NVIDIA's libraries."""
    engine = [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-luncuda_kernels", "-pthread"]
    # A CUDA build of torch has loaded the real functions, which must not replace ours.
    engine += ["-Wl,-Bsymbolic-functions"] if sys.platform == "linux" else []
    return [*(flag for flag in flags if not is_nvidia_library(flag)), *engine]


def run(flags: list[str], folder: str | None = None) -> str:
    """Run the host compiler as it is, and return its warnings."""
    return _messages(compilers.run(flags, folder))
