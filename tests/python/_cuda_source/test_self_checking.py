"""The programs in tests/kernels/programs, each of which checks one feature of CUDA.

A line `// flags: ...` in a program gives it flags of nvcc, and `// ways: ...` the ways in which it
is built, if those are not just "loops". `// needs: cccl` asks for that extra.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import support
from support import WAYS, execute, succeeded
from uncuda._build import cccl, clang

ROOT = Path(__file__).parents[3]
PROGRAMS = sorted((ROOT / "tests/kernels/programs").glob("*.cu"))


def words_of(program, key):
    return " ".join(re.findall(rf"^// {key}: (.*)", program.read_text(), re.MULTILINE)).split()


@pytest.mark.parametrize(
    ("program", "way"),
    [
        pytest.param(program, way, id=f"{program.stem}-{way}")
        for program in PROGRAMS
        for way in words_of(program, "ways") or ["loops"]
    ],
)
def test_it_passes_its_own_checks(program, way, tmp_path):
    if way != "no-clang" and isinstance(reason := clang.search(), str):
        pytest.skip(reason)
    if "cccl" in words_of(program, "needs") and cccl.folder() is None:
        pytest.skip(cccl.HOW_TO_INSTALL)
    flags = words_of(program, "flags")
    built = support.uncuda("nvcc", program, *flags, "-o", tmp_path / "program", **WAYS[way])
    succeeded(built)
    assert way == "no-clang" or "will be slow" not in built.stderr
    result = execute(tmp_path / "program", cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.endswith(" expectations hold\n")


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_the_real_nvcc_compiles_it(program, tmp_path):
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if nvcc is None:
        pytest.skip("needs nvcc")
    # The headers of NVIDIA's libraries, which a toolkit may lack.
    libraries = f"-idirafter,{ROOT}/.venv/vendor/nvidia/cu13/include"
    flags = ["-std=c++17", "--extended-lambda", "-arch=compute_80", "-w", "-Xcompiler", libraries]
    command = [nvcc, *flags, *words_of(program, "flags"), "-c", program]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
