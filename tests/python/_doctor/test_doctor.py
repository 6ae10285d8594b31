"""The doctor's command: its output, its cards, the memory probe, and its C++ face."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from native_stand_ins import faults, machine, nvidia_gpu

from support import ROOT, UNCUDA, build_example, environment, execute, succeeded, uncuda, write


def doctor(*flags, **options):
    process = uncuda("doctor", "--no-mpi", "--json", *flags, **options)
    result = json.loads(process.stdout)
    # A CPU build of torch beside a GPU is an error.
    assert process.returncode == any(it["level"] == "error" for it in result["findings"])
    return result


def test_a_card_is_written_only_when_asked_for(tmp_path):
    gpu = nvidia_gpu(16303, 14052)
    doctor(cwd=tmp_path, **gpu)
    doctor("-o", "unwanted.json", "--no-write-card", cwd=tmp_path, **gpu)
    assert not list(tmp_path.iterdir())
    doctor("--write-card", cwd=tmp_path, **gpu)
    result = doctor("-o", "my card.json", "--probe", "--estimate-mb", 1, cwd=tmp_path, **gpu)
    assert sorted(os.listdir(tmp_path)) == ["my card.json", "system.vramcard.json"]
    card = json.loads((tmp_path / "my card.json").read_text())
    assert card == result["vramcard"] and [it["kind"] for it in card["devices"]] == ["gpu", "cpu"]
    gpu, memory = card["gpu"], card["memory"]
    assert (gpu["index"], gpu["total_vram_mb"], gpu["source"]) == (0, 16303, "nvml")
    assert memory["driver_free_at_scan_mb"] == 14052 and card["stack"]["nvml_available"]
    assert succeeded(uncuda("card", "validate", tmp_path / "my card.json")).endswith("is valid")


@pytest.mark.parametrize(
    ("most", "allocatable", "figures", "budget"),
    [
        (1024, None, (1024, 1024, 870, 153), 14052),
        (8192, None, (8192, 8192, 6963, 1228), 14052),
        (17000, None, (11904, 11904, 10118, 1785), 10118),
        (8192, 1000, (8192, 896, 761, 7296), 761),
    ],
)
def test_the_memory_probe(most, allocatable, figures, budget):
    flags = ("--probe", "--probe-max-mb", most, "--estimate-mb", 1024)
    result = doctor(*flags, **nvidia_gpu(16303, 14052, allocatable))
    probe = result["probe"]
    keys = ("attempted_mb", "allocated_mb", "safe_allocatable_mb", "safety_margin_mb")
    assert tuple(probe[key] for key in keys) == figures
    assert probe["available"] and probe["backend"] == "cuda-driver"
    assert bool(probe["error"]) == bool(allocatable) and bool(probe["notes"]) == (most == 17000)
    assert result["risk_estimate"]["available_mb"] == budget


def test_the_memory_probe_declines_or_survives():
    crashing = {**nvidia_gpu(16303), **faults(cuMemAlloc_v2="crash")}
    for variables, reason in (
        (machine(), "free memory"),
        (nvidia_gpu(16303, 2100), "safety limits"),
        (crashing, "crashed"),
        ({**nvidia_gpu(16303), **faults(cuDevicePrimaryCtxRetain="46")}, "returned 46"),
    ):
        result = doctor("--probe", **variables)
        assert not result["probe"]["available"] and reason in result["probe"]["error"]
        assert result["memory"]["safe_allocatable_mb"] is None


@pytest.mark.parametrize(
    "flags",
    [
        "--probe --probe-step-mb 8",
        "--probe --probe-max-free-ratio 1.5",
        "--probe --probe-max-free-ratio nan",
        "--probe --probe-max-mb -1",
        "--estimate-mb 0",
        f"--estimate-mb {10**30}",
        "-o absent/card.json",
    ],
)
def test_bad_options_are_refused(flags):
    result = uncuda("doctor", *flags.split())
    assert (result.returncode, result.stdout) == (2, "") and "Traceback" not in result.stderr


def test_the_report_for_people(tmp_path):
    # The real torch would take seconds to import.
    write(tmp_path / "torch" / "__init__.py", "")
    flags = ("-v", "--full", "--probe", "--estimate-mb", 9000)
    text = uncuda("doctor", *flags, PYTHONPATH=tmp_path, **nvidia_gpu(16303, 10000)).stdout
    for expected in ("[OK]  NVIDIA A100", "10000 MB free", "870 MB is safe", "high: 9000 of 10000"):
        assert expected in text


def test_a_broken_torch_stops_nothing_and_is_named(tmp_path):
    write(tmp_path / "torch" / "__init__.py", "raise OSError('libc10.so is gone')")
    assert doctor(PYTHONPATH=tmp_path, **machine())["torch"]["available"]
    result = uncuda("doctor", "--no-mpi", "--full", PYTHONPATH=tmp_path, **machine())
    assert result.returncode == 1 and "fails: OSError: libc10.so is gone" in result.stdout


def children_of(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def test_ctrl_c_ends_a_hanging_probe():
    variables = environment(**nvidia_gpu(1000), **faults(cuInit="hang"), UNCUDA_PROBE_TIMEOUT=300)
    with subprocess.Popen([UNCUDA, "doctor", "--no-mpi"], env=variables) as process:
        while not (probes := children_of(process.pid)):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(200) == 130
    assert not any(Path("/proc", pid).exists() for pid in probes)


def test_a_cpp_program_finds_the_library(tmp_path):
    program = build_example(ROOT / "examples" / "probe", tmp_path) / "list_devices"
    assert "NVIDIA A100: 16303 MiB" in succeeded(execute(program, **nvidia_gpu(16303)))


def test_the_doctor_is_not_loaded_until_it_is_used():
    source = "import sys, uncuda; print('uncuda._probe' in sys.modules, uncuda.run_doctor.__name__)"
    assert succeeded(execute(sys.executable, "-c", source)) == "False run_doctor"
