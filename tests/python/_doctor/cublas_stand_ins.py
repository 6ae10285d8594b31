"""A driver, cuBLAS and cuBLASLt that multiply on the CPU, and programs that run on them."""

import functools
import os
import tempfile
import textwrap
from pathlib import Path

from support import ROOT, execute, python, succeeded

WHEELS = ROOT / ".venv" / "vendor"
REAL = WHEELS / "nvidia" / "cu13"
SOURCES = ROOT / "tests" / "stand_ins" / "native" / "cublas"
NOWHERE = {"CUDA_PATH": "", "CUDA_HOME": "/nonexistent", "LD_LIBRARY_PATH": ""}


def compile_against_nvidia(*words):
    compiler = os.environ.get("CXX", "c++")
    return execute(compiler, "-std=c++20", "-O0", "-isystem", REAL / "include", *words)


def check_declarations(source_folder):
    return compile_against_nvidia(
        "-I", source_folder, "-fsyntax-only", SOURCES / "declarations.cpp"
    )


def _link(source, path, *libraries):
    path.parent.mkdir(parents=True, exist_ok=True)
    linking = ("-shared", "-fPIC", f"-Wl,-soname,{path.name},--no-as-needed", *libraries)
    succeeded(compile_against_nvidia(SOURCES / source, *linking, "-o", path))
    return path


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="uncuda-cublas-")


@functools.cache
def _driver():
    succeeded(check_declarations(ROOT / "src"))
    return _link("cuda.cpp", Path(_scratch().name) / "stand-in/driver/libcuda.so.1")


@functools.cache
def stand_in_toolkit(descriptors):
    """Like Debian's libraries, these have no run path. `descriptors` may be "real": NVIDIA's."""
    root = Path(_scratch().name) / descriptors
    real = ("-DSTAND_IN_REAL_DESCRIPTORS", REAL / "lib/libcublasLt.so.13", f"-Wl,-rpath,{REAL}/lib")
    more = real if descriptors == "real" else ()
    lt = _link("cublaslt.cpp", root / "lib64/libcublasLt.so.12", _driver(), *more)
    _link("cublas.cpp", root / "lib64/libcublas.so.12", _driver(), lt)
    return root


def stand_in_machine(descriptors="stand-in"):
    toolkit = stand_in_toolkit(descriptors)
    return {**NOWHERE, "CUDA_HOME": toolkit, "LD_LIBRARY_PATH": _driver().parent}


def in_process(source, **variables):
    prelude = """
        import ctypes, os
        from array import array
        from uncuda.cublas import *
        from uncuda.exceptions import ValidationError

        driver = ctypes.CDLL("libcuda.so.1")

        def error_of(kind, function, *arguments, **options):
            try:
                function(*arguments, **options)
            except kind as error:
                return str(error)
            raise AssertionError(f"accepted: {arguments} {options}")
    """
    ending = "assert driver.stand_in_outstanding() == 0"
    whole = "\n".join(map(textwrap.dedent, (prelude, source, ending)))
    return succeeded(python(whole, **variables))
