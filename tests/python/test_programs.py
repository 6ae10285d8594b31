"""Whole programs, written as for an NVIDIA GPU."""

import pytest

from support import ROOT, succeeded, uncuda

PROGRAMS = sorted(path.stem for path in (ROOT / "tests" / "programs").glob("*.py"))


def run_program(name, backend, folder, **variables):
    path = ROOT / "tests" / "programs" / f"{name}.py"
    return uncuda("run", "--backend", backend, path, cwd=folder, **variables)


@pytest.mark.parametrize("name", PROGRAMS)
def test_on_cpu(name, tmp_path):
    succeeded(run_program(name, "cpu", tmp_path))


@pytest.mark.parametrize(
    "name",
    [
        "dataloader_pin_memory",
        "default_device",
        "device_integer_index",
        "factory_functions",
        "generator_device",
        "worker_threads",
    ],
)
def test_with_the_portable_redirect(name, tmp_path):
    succeeded(run_program(name, "cpu", tmp_path, UNCUDA_REDIRECT="function-mode"))


def test_example_trains(tmp_path):
    lines = succeeded(uncuda("run", ROOT / "examples" / "train.py", cwd=tmp_path)).splitlines()
    assert float(lines[-1].split()[-1].rstrip("%")) > 95
