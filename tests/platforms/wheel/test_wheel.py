"""The wheel in dist/, once installed. `make test-newest-python` runs these."""

import json
import platform
import re
import shutil
import sys
import tarfile
from importlib import metadata
from pathlib import Path

import pytest

from support import ROOT, execute, run, succeeded, uncuda, write

INSTALLED = metadata.distribution("uncuda")
RELEASE = f"uncuda-{INSTALLED.version}"
PACKAGE = Path(INSTALLED.locate_file("uncuda"))
MANYLINUX = ROOT / ".venv" / "manylinux"


def binaries():
    files = [*PACKAGE.glob("*.so"), *(PACKAGE / "lib").iterdir()]
    return sorted(file for file in files if file.is_file())


def dynamic_entries(file, *tags):
    listing = succeeded(execute("readelf", "--dynamic", file))
    return re.findall(rf"\((?:{'|'.join(tags)})\).*\[(.*)\]", listing)


@pytest.fixture
def no_compiler(tmp_path):
    """The variables of a machine that has only Python, and has never compiled anything."""
    path = str(Path(sys.executable).parent)
    assert not any(shutil.which(name, path=path) for name in ("c++", "g++", "clang++", "cc"))
    return {"PATH": path, "CXX": "", "UNCUDA_CACHE_DIR": tmp_path / "cache"}


def test_the_modules_keep_to_the_stable_abi():
    assert re.search(r"^Tag: cp312-abi3-manylinux_2_28_", INSTALLED.read_text("WHEEL"), re.M)
    modules = sorted(PACKAGE.glob("*.abi3.so"))
    assert [file.name.split(".")[0] for file in modules] == [
        "_core",
        "_kernels",
        "_probe",
        "_tasks",
    ]
    succeeded(execute("abi3audit", "--strict", "--assume-minimum-abi3", "3.12", *modules))


@pytest.mark.parametrize("file", binaries(), ids=lambda file: file.name)
def test_a_binary_loads_with_the_oldest_libraries(file):
    (system,) = MANYLINUX.glob("gcc/*/sysroot/lib64")
    (loader,) = system.glob("ld-linux-*.so.*")
    assert (system / "libc.so.6").resolve().name == "libc-2.28.so"
    folders = f"{MANYLINUX / 'runtime' / 'lib'}:{system}"
    # This is `ldd -r`. The variables are for that loader alone, and so go through env.
    asks = ("LD_TRACE_LOADED_OBJECTS=1", "LD_BIND_NOW=1", "LD_WARN=1")
    result = execute("env", *asks, loader, "--library-path", folders, file)
    output = succeeded(result) + result.stderr
    assert "not found" not in output
    assert str(MANYLINUX / "runtime" / "lib" / "libstdc++.so.6") in output
    assert not re.findall(r"undefined symbol: (?!_?Py)\S+", output)


@pytest.mark.parametrize("file", binaries(), ids=lambda file: file.name)
def test_a_binary_shares_the_cpp_runtime_and_names_no_folder_of_the_build(file):
    imported = succeeded(execute("nm", "--dynamic", "--undefined-only", file))
    assert "__gxx_personality_v0@CXXABI" in imported
    assert "_Unwind_Resume@GCC" in imported
    for search_path in dynamic_entries(file, "RPATH", "RUNPATH"):
        assert search_path in ("$ORIGIN", "$ORIGIN/lib")


def test_the_libraries_keep_their_names():
    assert not [file for file in INSTALLED.files if file.parts[0] == "uncuda.libs" and file.suffix]
    assert dynamic_entries(PACKAGE / "lib" / "libuncuda_kernels.so", "SONAME") == []
    tasks = PACKAGE / "lib" / "libuncuda_tasks.so"
    assert dynamic_entries(tasks, "SONAME") == [tasks.name]


def test_the_source_archive_has_every_file_of_the_project():
    with tarfile.open(ROOT / "dist" / f"{RELEASE}.tar.gz") as archive:
        packed = {name.removeprefix(f"{RELEASE}/") for name in archive.getnames()}
    tracked = succeeded(execute("git", "ls-files", cwd=ROOT)).splitlines()
    assert set(tracked) - packed == set()


def test_a_program_runs_on_the_cpu_without_a_compiler(no_compiler):
    source = """
        import torch
        x = torch.ones(3, device="cuda", requires_grad=True)
        (x * x).sum().backward()
        print(x.device, x.is_cuda, x.grad.tolist())
    """
    result = run(source, **no_compiler)
    assert succeeded(result) == "cuda:0 True [2.0, 2.0, 2.0]"
    assert "compiler" in result.stderr


def test_check_works_without_a_compiler(no_compiler, tmp_path):
    program = write(tmp_path / "train.py", "import torch\ntorch.cuda.synchronize()\n")
    assert "torch.cuda.synchronize" in succeeded(uncuda("check", "--json", program, **no_compiler))


def test_the_doctor_works_without_a_compiler(no_compiler):
    report = json.loads(succeeded(uncuda("doctor", "--json", **no_compiler)))
    assert report["fingerprint"]["runtime"]["python_version"] == platform.python_version()
    assert report["torch"]["version"].startswith(metadata.version("torch"))
