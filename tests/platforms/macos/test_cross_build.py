"""What a Mac would compile as it runs programs, compiled and linked here: `make check-macos`.

The linker refuses a symbol that neither macOS nor torch's wheel for macOS has.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support import ROOT, execute, succeeded, uncuda, write
from uncuda._build.clang import search

HERE = Path(__file__).parent
TORCH = ROOT / ".venv/macos/site/torch"
SDK = ROOT / ".venv/macos/sdk"
INSTALLED = ROOT / "build/macos/installed"
PROGRAMS = sorted((ROOT / "tests/kernels/programs").glob("*.cu"))


@pytest.fixture(scope="module")
def on_macos(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("llvm")
    shutil.copytree(HERE / "bin", prefix / "bin")
    (prefix / "lib").mkdir()
    (prefix / "lib/libLLVM.so").symlink_to(search().library)
    (prefix / "bin/install_name_tool").symlink_to(shutil.which("llvm-install-name-tool-19"))
    clang = prefix / "bin/clang"

    def run(*words, **variables):
        tools = {"CXX": clang, "UNCUDA_CLANG": clang, "SDKROOT": SDK}
        tools["PATH"] = f"{os.environ['PATH']}:{prefix}/bin"
        return execute(sys.executable, HERE / "as_on_macos.py", *words, **tools | variables)

    return run


def symbols(file, *flags):
    return succeeded(execute("llvm-nm-19", "--extern-only", *flags, file)).splitlines()


@pytest.mark.parametrize(("part", "entry"), [("sim", "watch_errors"), ("half", "switch")])
def test_a_part_links_against_torchs_wheel(on_macos, part, entry, tmp_path):
    succeeded(on_macos(part, tmp_path / "part.so"))
    described = "\n".join(symbols(tmp_path / "part.so", "-m"))
    assert f"external _uncuda_{part}_{entry}" in described
    assert "(from libtorch_cpu)" in described and "dynamically looked up" not in described
    assert part == "sim" or "(from libomp)" in described


def test_torch_has_the_functions_that_the_engine_looks_up():
    for library, name in ("libtorch_cpu", "_ZN2at15get_num_threadsEv"), ("libomp", "GOMP_parallel"):
        assert name in (ROOT / "src/kernels/engine/launch.cpp").read_text()
        assert f"_{name}" in symbols(TORCH / f"lib/{library}.dylib", "--defined-only", "-j")


def test_only_pythons_symbols_are_left_for_the_loader():
    modules = list(INSTALLED.glob("uncuda/*.so"))
    assert {path.name.split(".")[0] for path in modules} == {
        "_core",
        "_kernels",
        "_probe",
        "_tasks",
    }
    python = symbols(ROOT / ".venv/macos/python/bin/python", "--defined-only", "-j")
    for file in *modules, *INSTALLED.glob("lib/*uncuda*"):
        described = "\n".join(symbols(file, "-m"))
        assert set(re.findall(r"(\S+) \(dynamically looked up\)", described)) <= set(python)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_a_cuda_program_builds(on_macos, program, tmp_path):
    def words_of(key):
        return " ".join(re.findall(rf"^// {key}: (.*)", program.read_text(), re.MULTILINE)).split()

    command = "nvcc", program, *words_of("flags"), "-o", tmp_path / "program"
    built = on_macos(*command)
    succeeded(built)
    assert "will be slow" not in built.stderr
    if "no-clang" in words_of("ways"):
        succeeded(on_macos(*command, UNCUDA_CLANG="none"))


def test_a_program_that_is_linked_with_the_toolkits_libraries_finds_the_engine(on_macos, tmp_path):
    source = write(tmp_path / "a.cpp", "#include <cuda_runtime.h>\nint main() { cudaFree(0); }")
    home = succeeded(on_macos("toolkit"))
    flags = f"-I{home}/include", f"-L{home}/lib64", "-lcudart", "-o", tmp_path / "a"
    succeeded(execute(HERE / "bin/clang", "-std=c++17", source, *flags, SDKROOT=SDK))
    needed = succeeded(execute("llvm-otool-19", "-L", tmp_path / "a"))
    assert f"\t{INSTALLED}/lib/libuncuda_kernels.dylib " in needed


def test_an_extension_builds(on_macos, tmp_path):
    sources = (
        "tests/python/_cuda_source/extension_sources/twice.cu",
        "include/uncuda/torch/connect.cpp",
    )
    flags = "-std=c++20", f"-I{TORCH}/include", f"-I{TORCH}/include/torch/csrc/api/include"
    link = "-shared", f"-L{TORCH}/lib", "-lc10", "-ltorch_cpu", "-o", tmp_path / "extension.so"
    built = on_macos("nvcc", *flags, *(ROOT / source for source in sources), *link)
    succeeded(built)
    assert "will be slow" not in built.stderr


def test_it_has_each_of_cudas_maths_functions_that_linux_has(on_macos, tmp_path):
    header = ROOT / ".venv/vendor/nvidia/cu13/include/crt/math_functions.h"
    declared = r"^extern __DEVICE_FUNCTIONS_DECL__ .*? (\w+)\("
    names = set(re.findall(declared, header.read_text(errors="replace"), re.MULTILINE))
    # The others are the private names of various C libraries.
    names = {name for name in names if not name.startswith("_")}
    assert len(names) > 100
    source = tmp_path / "names.cu"
    source.write_text("".join(f"namespace all {{ using ::{name}; }}\n" for name in sorted(names)))
    command = "nvcc", "-c", source, "-Xcompiler", "-ferror-limit=0", "-o", tmp_path / "names.o"

    def missing(result):
        return set(re.findall(r"names\.cu:(\d+):.* error", result.stderr))

    linux = uncuda(*command, CXX="clang++-19", UNCUDA_CLANG="none")
    macos = on_macos(*command, UNCUDA_CLANG="none")
    assert linux.returncode == 0 or 0 < len(missing(linux)) < 10, linux.stderr
    assert (macos.returncode, missing(macos)) == (linux.returncode, missing(linux)), macos.stderr
