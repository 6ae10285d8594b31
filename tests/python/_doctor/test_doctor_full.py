"""`uncuda doctor --full`, on trees that are laid out as CANN and torch_npu are."""

import json
import os
import re
import sys

import pytest

from support import ROOT, uncuda, write
from uncuda._base import log
from uncuda._build import clang
from uncuda._doctor import variables as own_variables


def program(path, script="exit 0"):
    write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path


class Machine:
    def __init__(self, root):
        self.root = root
        self.cann = root / "Ascend/ascend-toolkit/latest"
        self.variables = {
            "HOME": root,
            "PATH": root / "bin",
            "PYTHONPATH": root / "site",
            "LD_LIBRARY_PATH": self.cann / "lib64",
            "UNCUDA_CACHE_DIR": root / "cache",
            "UNCUDA_CLANG": "none",
            **dict.fromkeys(("CXX", "CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "LD_PRELOAD"), ""),
        }
        program(root / "bin/c++", "echo stand-in 12")
        # The real torch would take seconds to import.
        write(root / "site/torch/__init__.py", "__version__ = '2.9.0'")

    def install(self, torch="2.9.0+cpu", torch_npu="2.9.0", cann="8.5.0"):
        for name, version in (("torch", torch), ("torch_npu", torch_npu)):
            write(self.root / "site" / name / "__init__.py", f"__version__ = {version!r}\n")
            write(self.root / "site" / name / "version.py", f"__version__ = {version!r}\n")
        write(self.cann / "x86_64-linux/ascend_toolkit_install.info", f"version={cann}\r\n")
        write(self.root / "Ascend/driver/version.info", "Version=25.2.0\n")
        for name in ("libascendcl.so", "libhccl.so"):
            write(self.cann / "lib64" / name, "")
        for name in ("npu-smi", "ccec", "cmake"):
            program(self.root / "bin" / name)

    def examine(self, **variables):
        """The checks that did not pass, as {topic: status}."""
        variables = {**self.variables, **variables}
        self.result = uncuda("doctor", "--full", "--json", "--no-mpi", **variables)
        self.report = json.loads(self.result.stdout)
        self.facts = self.report["installation"]
        found = {(item["level"], item["message"]) for item in self.report["findings"]}
        for check in self.facts["checks"]:
            is_problem = check["status"] in ("warning", "error")
            assert is_problem == bool(check["fix"]) == ((check["status"], check["detail"]) in found)
        statuses = {c["topic"]: c["status"] for c in self.facts["checks"] if c["status"] != "ok"}
        if variables["UNCUDA_CLANG"] == "none":
            assert statuses.pop("clang") == "skipped"
        return statuses

    def details(self, topic):
        return "\n".join(c["detail"] for c in self.facts["checks"] if c["topic"] == topic)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_without_ascend_its_checks_are_skipped_and_the_real_compiler_passes(machine):
    assert machine.examine(PATH=os.environ["PATH"], UNCUDA_CLANG="") == {"Ascend": "skipped"}
    assert "builds a CUDA kernel that runs" in machine.details("clang")
    assert machine.facts["cache"]["free_mb"] > 0
    assert not (machine.root / "cache").exists()


def test_a_clang_that_cannot_build_a_kernel_is_a_warning(machine):
    real = clang.search()
    prefix = machine.root / "llvm"
    write(prefix / "lib/libLLVM.so", "not a library")
    program(prefix / "bin/clang", f'exec {real.program} "$@"')
    for named, detail in ((prefix / "bin/clang", "cannot build"), ("true", "not run as clang")):
        assert machine.examine(PATH=os.environ["PATH"], UNCUDA_CLANG=named)["clang"] == "warning"
        assert detail in machine.details("clang") and machine.result.returncode == 0


def test_a_whole_installation_passes(machine):
    machine.install()
    assert machine.examine(UNCUDA_BACKEND="NPU", UNCUDA_GPU="T4", UNCUDA_QUIET="on") == {}
    assert machine.facts["cann_home"] == str(machine.cann)
    assert machine.facts["versions"]["cann"] == "8.5.0"
    assert machine.facts["versions"]["ascend_driver"] == "25.2.0"


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        (("2.10.0", "2.10.0.post4", "9.1.0"), {}),
        (("2.1.0", "2.10.0.post4", "9.1.0"), {"torch and torch_npu": "error"}),
        (("2.7.0", "2.7.1", "8.3.rc1"), {"torch and torch_npu": "warning"}),
        (("2.10.0", "2.10.0", "7.0.0"), {"torch_npu and CANN": "skipped"}),
        (
            ("3.0.0", "3.0.0", "9.1.0"),
            {"torch_npu and CANN": "skipped", "torch_npu and Python": "skipped"},
        ),
        (
            ("2.2.0", "2.2.0", "8.0.RC1"),
            {"torch_npu and Python": "warning"} if sys.version_info >= (3, 11) else {},
        ),
        (("2.9.0", "nightly", "8.5.0"), {"torch_npu": "warning"}),
    ],
)
def test_versions_are_matched(machine, versions, expected):
    machine.install(*versions)
    assert machine.examine() == expected


def test_missing_parts_of_cann_are_named(machine):
    machine.install()
    (machine.cann / "lib64/libascendcl.so").unlink()
    (machine.root / "bin/npu-smi").unlink()
    (machine.root / "bin/ccec").unlink()
    program(machine.cann / "compiler/ccec_compiler/bin/ccec")
    other = write(machine.root / "old/libhccl.so", "")
    problems = machine.examine(LD_LIBRARY_PATH=f"{other.parent}:{machine.cann}/lib64")
    assert problems == {
        "libascendcl": "error",
        "libhccl": "warning",
        "ccec": "warning",
        "npu-smi": "warning",
    }
    assert str(other) in machine.details("libhccl") and "not on PATH" in machine.details("ccec")
    assert machine.result.returncode == 1


def test_a_wrong_home_is_not_replaced_by_a_usual_one(machine):
    machine.install()
    assert machine.examine(ASCEND_HOME_PATH=machine.root / "gone")["CANN"] == "error"
    assert "gone, which is not a folder" in machine.details("CANN")


@pytest.mark.parametrize(
    ("script", "words"),
    [(None, "no C++ compiler"), ("exit 1", "does not run"), ('[ "$2" = --version ]', "C++20")],
)
def test_a_compiler_that_will_not_do(machine, script, words):
    compiler = machine.root / "my tools/cxx"
    if script:
        program(compiler, script)
    assert machine.examine(CXX=f"'{compiler}' -m64")["C++ compiler"] == "warning"
    assert words in machine.details("C++ compiler")


def test_variables_are_checked_and_secrets_are_not_printed(machine):
    (machine.root / "stubs").mkdir()
    troubles = {
        "ROCM_PATH": machine.root / "gone",
        "CUDA_HOME": machine.root,
        "CUDA_PATH": machine.root / "bin",
        "CUDA_VISIBLE_DEVICES": "0",
        "ASCEND_RT_VISIBLE_DEVICES": "1",
        "CUDA_LAUNCH_BLOCKING": "1",
        "LD_LIBRARY_PATH": machine.root / "stubs",
    }
    assert machine.examine(**troubles, ASCEND_TOKEN="hunter2")["variables"] == "warning"
    assert all(name in machine.details("variables") for name in troubles)
    assert "hunter2" not in machine.result.stdout


def test_settings_that_stop_a_run_are_errors(machine):
    bad = {"UNCUDA_BACKEND": "n\udcffu", "UNCUDA_GPU": "t5", "ASCEND_COMPAT_AUTO_ACTIVATE": "maybe"}
    assert machine.examine(**bad)["settings"] == "error" and machine.result.returncode == 1
    assert sorted(line.split()[0] for line in machine.details("settings").splitlines()) == sorted(
        bad
    )


@pytest.mark.parametrize(
    ("backend", "words"), [("npu", "torch_npu, which is not installed"), ("rocm", "not built")]
)
def test_a_back_end_that_is_not_installed_is_an_error(machine, backend, words):
    assert machine.examine(UNCUDA_BACKEND=backend)["settings"] == "error"
    assert words in machine.details("settings")
    assert "settings" not in machine.examine(UNCUDA_BACKEND=backend, UNCUDA_NO_PATCH=1)


def test_every_setting_that_the_code_reads_is_checked(monkeypatch):
    reading = r'(?:\bvariable\(|\bswitch\(|_given\(\w+, )"((?!TORCH_)[A-Z_]+)"'
    source = "".join(path.read_text() for path in (ROOT / "python").rglob("*.py"))
    # Any text names a folder, and the doctor refuses a bad time limit outright.
    names = set(re.findall(reading, source)) - {"CACHE_DIR", "PROBE_TIMEOUT"}
    assert {"BACKEND", "REDIRECT", "NO_PATCH"} <= names
    monkeypatch.setattr(log, "_configured", False)
    for name in names:
        monkeypatch.setenv(f"UNCUDA_{name}", "nonsense")
    refused = {detail.split()[0] for detail, _ in own_variables.problems()}
    assert refused == {f"UNCUDA_{name}" for name in names}


def test_a_cache_that_cannot_be_used(machine):
    assert machine.examine(UNCUDA_CACHE_DIR=machine.root / "bin/c++/cache")["cache"] == "warning"
    (machine.root / "cache").mkdir()
    (machine.root / "cache").chmod(0o777)
    assert machine.examine()["cache"] == "warning"
    assert "other users" in machine.details("cache")
