"""Compiling sources against the installed torch."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from uncuda.exceptions import BuildError

# Each compiler process takes up to about 1 GiB.
_MAX_JOBS = 6


def find_compiler() -> list[str]:
    named = os.environ.get("CXX")
    for command in [shlex.split(named)] if named else [["c++"], ["g++"], ["clang++"]]:
        if command and shutil.which(command[0]):
            return command
    looked_for = f"CXX={named}" if named else "c++, g++ and clang++"
    raise BuildError(
        f"no C++ compiler was found (looked for {looked_for}); install g++ 11 or later"
    )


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


def _run(command: list[str]) -> None:
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if result.returncode != 0:
        lines = result.stderr.splitlines()
        first = next((line for line in lines if "error" in line), lines[-1] if lines else "")
        raise BuildError(
            f"{command[0]} failed with status {result.returncode}: {first}".rstrip(": "),
            f"{shlex.join(command)}\n{result.stderr}",
        )


def compile_library(sources: list[Path], output: Path, progress: Callable[[int], None]) -> None:
    """Object files go beside `output`."""
    import torch

    compiler = find_compiler()
    includes, libraries = torch_folders(Path(torch.__file__).parent, Path(sys.prefix))
    flags = ["-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-fno-plt", "-fvisibility=hidden"]
    # Without it, torch's parallel_for compiles to a serial loop.
    openmp = (
        ["-fopenmp"] if torch.backends.openmp.is_available() and sys.platform == "linux" else []
    )
    flags += openmp
    flags += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    flags += [f"-I{sources[0].parent.parent}", *(f"-isystem{folder}" for folder in includes)]
    objects = {source: str(output.with_name(f"{source.stem}.o")) for source in sources}

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(min(cores or 1, _MAX_JOBS))
    try:
        jobs = [
            pool.submit(_run, [*compiler, *flags, "-c", str(source), "-o", objects[source]])
            for source in sources
        ]
        for done, job in enumerate(as_completed(jobs), 1):
            job.result()
            progress(done)
    finally:
        pool.shutdown(cancel_futures=True)
    link = ["-shared", *openmp, f"-L{libraries}", "-lc10", "-ltorch_cpu", "-o", str(output)]
    _run([*compiler, *objects.values(), *link])
