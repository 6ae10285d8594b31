"""Whole programs, written as for an NVIDIA GPU."""

import json

import pytest

from support import ROOT, stand_in, succeeded, uncuda

PROGRAMS = sorted(path.stem for path in (ROOT / "tests" / "programs").glob("*.py"))
# Each needs to tell a GPU tensor from a host tensor; see docs/backends.md.
LIMITS_OF_CPU = (
    "copy_semantics",
    "data_parallel",
    "device_equality",
    "strict_memory_allocated_delta",
    "strict_mixed_device_op",
    "strict_numpy_needs_cpu",
)


def run_program(name, backend, folder, **variables):
    path = ROOT / "tests" / "programs" / f"{name}.py"
    return uncuda("run", "--backend", backend, path, cwd=folder, **variables)


@pytest.mark.parametrize("name", PROGRAMS)
def test_on_the_default_backend(name, tmp_path):
    result = run_program(name, "auto", tmp_path)
    succeeded(result)
    assert "using sim" in result.stderr


def failures_of_all(backend, **variables):
    paths = [ROOT / "tests" / "programs" / f"{name}.py" for name in PROGRAMS]
    runner = ROOT / "tests" / "python" / "forked.py"
    result = uncuda("run", "--backend", backend, runner, *paths, **variables)
    outcomes = json.loads(succeeded(result))
    assert list(outcomes) == PROGRAMS
    return {name: log for name, log in outcomes.items() if log is not None}


def test_on_cpu():
    failures = failures_of_all("cpu")
    assert tuple(failures) == LIMITS_OF_CPU, failures
    assert all("AssertionError" in log for log in failures.values())


@pytest.mark.parametrize("vendor", ["npu", "mlu", "musa"])
def test_on_a_vendors_stand_in(vendor):
    failures = failures_of_all(vendor, **stand_in(vendor))
    assert not failures, "\n".join(failures.values())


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
