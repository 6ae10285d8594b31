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
# The stand-ins share their kernels. They differ in the names of their streams, graphs, markers
# and collectives, and in what they say of the device.
WHERE_VENDORS_DIFFER = [
    *("autocast_dtypes", "cuda_graph_replay", "device_queries", "event_timing"),
    *("from_cuda_imports", "hf_trainer_fp16", "memory_stats", "nccl_collectives", "nvtx_ranges"),
    *("rng_seed_and_state", "side_stream"),
]


def failures_of(names, backend, **variables):
    paths = [ROOT / "tests" / "programs" / f"{name}.py" for name in names]
    runner = ROOT / "tests" / "python" / "forked.py"
    result = uncuda("run", runner, *paths, **variables)
    outcomes = json.loads(succeeded(result))
    assert list(outcomes) == names and f"using {backend}" in result.stderr
    return {name: log for name, log in outcomes.items() if log is not None}


def test_on_the_default_backend():
    failures = failures_of(PROGRAMS, "sim")
    assert not failures, "\n".join(failures.values())


def test_on_cpu():
    failures = failures_of(PROGRAMS, "the CPU", UNCUDA_BACKEND="cpu")
    assert tuple(failures) == LIMITS_OF_CPU, failures
    assert all("AssertionError" in log for log in failures.values())


@pytest.mark.parametrize("vendor", ["npu", "mlu", "musa"])
def test_on_a_vendors_stand_in(vendor):
    names = PROGRAMS if vendor == "npu" else WHERE_VENDORS_DIFFER
    failures = failures_of(names, vendor, **stand_in(vendor))
    assert not failures, "\n".join(failures.values())


def test_with_the_portable_redirect():
    names = ["dataloader_pin_memory", "default_device", "device_integer_index"]
    names += ["factory_functions", "generator_device", "worker_threads"]
    assert not failures_of(names, "the CPU", UNCUDA_BACKEND="cpu", UNCUDA_REDIRECT="function-mode")


def test_example_trains(tmp_path):
    lines = succeeded(uncuda("run", ROOT / "examples" / "train.py", cwd=tmp_path)).splitlines()
    assert float(lines[-1].split()[-1].rstrip("%")) > 95
