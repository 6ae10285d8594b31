"""The doctor on Windows, with the stand-in DLLs that make/windows-doctor.mk builds."""

import _winapi
import ctypes
import json
import os
import platform
import re
import shutil
import socket
import subprocess
import sys
import winreg
from pathlib import Path

import pytest
from pseudo_console import PseudoConsole

from support import ROOT, TIME_LIMIT_S, environment, execute, python, succeeded, uncuda, write
from uncuda import _probe

DLLS = ROOT / "build" / "windows" / "stand-ins"
PROGRAM = Path(_probe.__file__).parent / "lib" / "uncuda-doctor.exe"
CUBLAS = ("cublas64_12.dll", "cublasLt64_12.dll")
NVIDIA = {"nvidia": ("nvcuda.dll", "nvml.dll", "cudart64_13.dll")}
RTX = {"STAND_IN_NVIDIA": "GeForce RTX 4090|0000:01:00.0|24564|20000|20000;"}
LINUX_ONLY = r"LD_LIBRARY_PATH|dmesg|modprobe|ldconfig|\bapt\b|\.so\b|/dev/|g\+\+|container"

with_stand_ins = pytest.mark.skipif(not DLLS.exists(), reason="`make test-windows` builds them")
only_under_wine = pytest.mark.skipif(
    not hasattr(ctypes.WinDLL("ntdll"), "wine_get_version"), reason="it invents hardware"
)


@pytest.fixture
def folder(tmp_path):
    """No legacy code page has both of these alphabets."""
    (made := tmp_path / "драйвер 驱动").mkdir()
    return made


def on_path(folder, **names_by_stand_in):
    for stand_in, names in names_by_stand_in.items():
        for name in names:
            shutil.copy(DLLS / "devices" / f"{stand_in}.dll", folder / name)
    return {"PATH": f"{folder};{os.environ['PATH']}"}


def copy_cublas(folder, names=CUBLAS):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copy(DLLS / "cublas" / name, folder)


class Report:
    def __init__(self, *flags, native=False, **variables):
        words = ("--json", *flags)
        variables.setdefault("UNCUDA_PROBE_TIMEOUT", TIME_LIMIT_S)
        run = (
            execute(PROGRAM, *words, **variables)
            if native
            else uncuda("doctor", *words, **variables)
        )
        self.json = json.loads(run.stdout)
        self.fingerprint = self.json["fingerprint"]
        self.probes = self.fingerprint["probes"]
        self.gpus = [it for it in self.fingerprint["devices"] if it["kind"] == "gpu"]
        self.findings = {finding["code"]: finding for finding in self.json["findings"]}
        assert run.returncode == any(it["level"] == "error" for it in self.json["findings"])
        assert not re.search(LINUX_ONLY, json.dumps(self.json["findings"]))


def test_the_system_and_what_needs_linux(tmp_path):
    # The real torch would take long to import.
    write(tmp_path / "torch" / "__init__.py", "")
    report = Report("--full", UNCUDA_BACKEND="sim", PYTHONPATH=tmp_path)
    runtime = report.json["runtime"]
    assert runtime["os_name"] == "Windows" and runtime["os_version"].startswith("10.0.")
    cpu = report.fingerprint["devices"][-1]
    assert cpu["name"] != "CPU" and cpu["logical_cores"] == os.cpu_count()
    assert 0 < cpu["free_mb"] <= cpu["total_mb"]
    assert runtime["platform"].endswith(platform.machine()) and report.json["torch"]["available"]
    checks = {check["topic"]: check for check in report.json["installation"]["checks"]}
    assert checks["torch import"]["status"] == "ok" and "clang" not in checks
    assert (
        checks["C++ compiler"]["status"] == "skipped" and "WSL" in checks["C++ compiler"]["detail"]
    )
    assert "WSL" in report.findings["installation-settings"]["message"]
    assert "WSL" in report.fingerprint["mpi"]["unexamined"]
    cluster = uncuda("doctor", "--cluster")
    assert (cluster.returncode, cluster.stdout) == (2, "") and "WSL" in cluster.stderr
    asked = python("from uncuda import mpi; print(mpi.CUDA_AWARE_MPI)")
    assert succeeded(asked) == "False" and "WSL" in asked.stderr


def test_error_codes():
    assert "cudaErrorAssert" in succeeded(
        uncuda("error", stdin="RuntimeError: CUDA error: device-side assert triggered\r\n")
    )


@with_stand_ins
def test_each_vendors_dlls_are_found(folder):
    others = {"amd": ["amdhip64_6.dll"], "intel": ["ze_loader.dll"]}
    report = Report(
        **on_path(folder, **NVIDIA, **others),
        **RTX,
        STAND_IN_AMD="Radeon RX 7900 XTX|0000:03:00.0|24560|21000|21000;",
        STAND_IN_INTEL="Arc A770|0000:4d:00.0|16288|16000|16000;",
    )
    assert [
        (gpu["name"], gpu["total_mb"], gpu["free_mb"], gpu["usable"]) for gpu in report.gpus
    ] == [
        ("GeForce RTX 4090", 24564, 20000, True),
        ("Radeon RX 7900 XTX", 24560, 21000, True),
        ("Arc A770", 16288, 16000, True),
    ]
    assert report.gpus[0]["sources"] == ["nvml", "cuda_driver", "cuda_runtime"]
    assert report.probes["cuda_driver"]["library_path"] == str(folder / "nvcuda.dll")
    assert "torch-wrong-build" in report.findings
    # wine has its own, in the system's folder.
    assert report.probes["opencl"]["found"]


@with_stand_ins
def test_cards_and_fit(folder):
    card, variables = folder / "卡.json", {**on_path(folder, **NVIDIA), **RTX}
    report = Report("-o", card, "--probe", "--probe-max-mb", 8192, **variables)
    assert report.json["probe"]["allocated_mb"] == 8192
    assert json.loads(card.read_bytes()) == report.json["vramcard"]
    other = folder / "другой.json"
    Report("-o", other, native=True, **variables)
    assert succeeded(uncuda("card", "validate", other)).endswith("is valid")
    assert "Safe Allocatable MB" in succeeded(uncuda("card", "compare", card, other))
    for peak_gib, level in ((4, "low"), (30, "critical")):
        device = {"index": 0, "out_of_memory_errors": 0, "refused_demand_bytes": 0}
        device |= dict.fromkeys(("peak_allocated_bytes", "peak_reserved_bytes"), peak_gib << 30)
        sized = {"format": "uncuda-report", "version": 1, "exit_status": 0, "devices": [device]}
        run = write(folder / "run.json", json.dumps(sized))
        for result in (uncuda("fit", run, "--card", other), uncuda("fit", run, **variables)):
            assert f"GeForce RTX 4090: risk {level}" in result.stdout
            assert result.returncode == (level == "critical")


@with_stand_ins
@pytest.mark.parametrize(
    ("variable", "place"),
    [
        ("CUDA_PATH", "bin"),
        ("CUDA_PATH", "bin/x64"),
        ("PATH", ""),
        ("PYTHONPATH", "torch/lib"),
        ("PYTHONPATH", "nvidia/cublas/bin"),
        ("VIRTUAL_ENV", "Lib/site-packages/nvidia/cu13/bin/x86_64"),
        ("CONDA_PREFIX", "Library/bin"),
    ],
)
def test_cublas_is_found_and_multiplies(folder, tmp_path, variable, place):
    copy_cublas(tmp_path, ["nvcuda.dll"])
    copy_cublas(folder / place)
    variables = on_path(tmp_path)
    variables[variable] = f"{variables['PATH']};{folder}" if variable == "PATH" else folder
    report = Report("--compute-check", native=variable != "PYTHONPATH", **variables)
    for key, name in zip(("cublas", "cublaslt"), CUBLAS, strict=True):
        library = report.fingerprint[key]
        assert library["library_path"] == str(folder / place / name)
        assert (library["usable"], library["version_text"]) == (True, "12.4.5")
    assert [check["passed"] for check in report.json["compute_check"].values()] == [True] * 3


@with_stand_ins
def test_a_wrong_product_is_an_error(folder):
    copy_cublas(folder, ["nvcuda.dll", *CUBLAS])
    report = Report("--compute-check", native=True, STAND_IN_PRODUCT="nan", **on_path(folder))
    assert report.findings["compute-check-failed"]["level"] == "error"


@with_stand_ins
@pytest.mark.parametrize("major", [12, 13])
def test_nvidias_real_runtime_is_found_in_its_wheel(major):
    runtime = Report(PYTHONPATH=ROOT / f".venv/windows/cuda{major}").probes["cuda_runtime"]
    assert runtime["library_path"].endswith(f"cudart64_{major}.dll")
    assert runtime["process"]["outcome"] == "finished" and not runtime["usable"]


@with_stand_ins
def test_a_broken_dll_is_told_from_an_absent_one(folder):
    report = Report(native=True, **on_path(folder))
    assert not report.probes["nvml"]["found"] and "library-broken" not in report.findings
    (folder / "nvml.dll").write_text("half of a download")
    # These need the driver's DLL, which is absent.
    copy_cublas(folder)
    messages = [it["message"] for it in Report(native=True, **on_path(folder)).json["findings"]]
    assert any(it.startswith(str(folder / "nvml.dll")) and "is damaged" in it for it in messages)
    assert any("cublas64_12.dll needs nvcuda.dll, which was not found" in it for it in messages)


@with_stand_ins
def test_no_dll_is_taken_from_the_current_folder(folder):
    on_path(folder, **NVIDIA)
    assert not Report(native=True, cwd=folder, **RTX).probes["cuda_driver"]["found"]


@with_stand_ins
@pytest.mark.parametrize(
    ("fault", "outcome", "detail"),
    [("crash", "crashed", "access violation"), ("exit", "exited", "status 0")],
)
def test_a_driver_that_ends_its_process(folder, fault, outcome, detail):
    report = Report(native=True, **on_path(folder, **NVIDIA), **RTX, STAND_IN_FAULT_cuInit=fault)
    assert report.probes["cuda_driver"]["process"]["outcome"] == outcome
    assert detail in report.findings["probe-failed"]["message"]
    assert report.probes["cuda_driver"]["driver_version"] and report.gpus[0]["total_mb"] == 24564


@with_stand_ins
def test_a_driver_that_hangs(folder):
    variables = {**on_path(folder, **NVIDIA), **RTX, "STAND_IN_FAULT_cuInit": "hang"}
    report = Report(native=True, **variables, UNCUDA_PROBE_TIMEOUT=3)
    assert report.probes["cuda_driver"]["process"]["outcome"] == "timed_out"
    assert "Device Manager" in report.findings["probe-failed"]["fix"]


@with_stand_ins
def test_what_a_driver_starts_ends_with_the_doctor(folder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIME_LIMIT_S)
        helper = f"""
            import os, socket, time
            socket.create_connection({server.getsockname()}).send(b"%d" % os.getpid())
            time.sleep({2 * TIME_LIMIT_S})
        """
        command = f'""{sys.executable}" "{write(tmp_path / "helper.py", helper)}""'
        variables = environment(**on_path(folder, **NVIDIA), **RTX, STAND_IN_COMMAND=command)
        variables |= {"STAND_IN_FAULT_cuInit": "hang", "UNCUDA_PROBE_TIMEOUT": str(TIME_LIMIT_S)}
        with subprocess.Popen([PROGRAM], env=variables) as doctor:
            try:
                with server.accept()[0] as line:
                    started = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, int(line.recv(16)))
            finally:
                doctor.kill()
    assert _winapi.WaitForSingleObject(started, TIME_LIMIT_S * 1000) == _winapi.WAIT_OBJECT_0


@only_under_wine
@pytest.mark.parametrize(
    ("service", "code"), [("BasicDisplay", "driver-missing"), ("nvlddmkm", "library-missing")]
)
def test_hardware_is_seen_without_its_libraries(service, code):
    model = r"PCI\VEN_10DE&DEV_2684&SUBSYS_16F310DE&REV_A1"
    path = rf"System\CurrentControlSet\Enum\{model}"
    with winreg.CreateKey(winreg.HKEY_LOCAL_MACHINE, rf"{path}\1") as key:
        for name, value in {
            "ClassGUID": "{4D36E968-E325-11CE-BFC1-08002BE10318}",
            "Service": service,
            "HardwareID": [model, r"PCI\VEN_10DE&DEV_2684&CC_030000"],
        }.items():
            kind = winreg.REG_SZ if isinstance(value, str) else winreg.REG_MULTI_SZ
            winreg.SetValueEx(key, name, 0, kind, value)
    try:
        report = Report(native=True)
    finally:
        winreg.DeleteKey(winreg.HKEY_LOCAL_MACHINE, rf"{path}\1")
        winreg.DeleteKey(winreg.HKEY_LOCAL_MACHINE, path)
    assert "PCI device 10de:2684" in report.findings[code]["message"]


@with_stand_ins
def test_the_program_works_alone_under_any_name(folder, tmp_path):
    copy = shutil.copy(PROGRAM, folder / "uncuda-doctor (1).exe")
    on_path(tmp_path, **NVIDIA)
    result = subprocess.run([copy], env=environment(PATH=tmp_path, **RTX), capture_output=True)
    assert result.returncode == 0 and b"[OK]  GeForce RTX 4090" in result.stdout
    assert os.listdir(folder) == [copy.name]


def test_alone_on_its_console_it_waits_for_enter():
    with PseudoConsole(f'"{PROGRAM}" --bad-é驱') as console:
        console.wait_for("Press Enter")
        assert console.shows("unknown option '--bad-é驱'")
        console.press_enter()
        assert console.status() == 2
    with PseudoConsole(f'"{PROGRAM}"') as console:
        console.wait_for("Press Enter")
        assert console.shows("Findings") and console.status(seconds=1) is None
        console.press_enter()
        assert console.status() in (0, 1)


@pytest.mark.parametrize(("form", "keyboard"), [('cmd /c "{}"', "CONIN$"), ("{}", "NUL")])
def test_from_cmd_or_with_other_input_it_does_not_wait(form, keyboard):
    with PseudoConsole(form.format(f'"{PROGRAM}" --help'), keyboard) as console:
        assert console.status() == 0
        console.wait_for("usage: uncuda-doctor")
        assert not console.shows("Press Enter")


def test_with_a_hidden_console_and_pipes_it_does_not_wait():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    hidden_console = subprocess.CREATE_NO_WINDOW
    with subprocess.Popen([PROGRAM, "--help"], creationflags=hidden_console, **pipes) as process:
        assert process.wait(TIME_LIMIT_S) == 0 and b"Enter" not in process.stdout.read()
