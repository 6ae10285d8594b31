"""Whole programs, written as for an NVIDIA GPU."""

import pytest

from support import LIMITS_OF_CPU, PROGRAMS, ROOT, forked, succeeded, write

# The stand-ins share their kernels. They differ in the names of their streams, graphs, markers
# and collectives, and in what they say of the device.
WHERE_VENDORS_DIFFER = [
    *("autocast_dtypes", "cuda_graph_replay", "device_queries", "event_timing"),
    *("from_cuda_imports", "hf_trainer_fp16", "memory_stats", "nccl_collectives", "nvtx_ranges"),
    *("rng_seed_and_state", "side_stream"),
]


def failures_of(names, backend, **options):
    folder = ROOT / "tests" / "programs"
    results = {name: forked(backend, folder / f"{name}.py", **options) for name in names}
    return {name: f"{name}: {done.stderr}" for name, done in results.items() if done.returncode}


def test_on_the_virtual_gpu():
    failures = failures_of(PROGRAMS, "sim")
    assert not failures, "\n".join(failures.values())


def test_on_cpu():
    failures = failures_of(PROGRAMS, "cpu")
    assert tuple(failures) == LIMITS_OF_CPU, failures
    assert all("AssertionError" in log for log in failures.values())


@pytest.mark.parametrize(("backend", "limits"), [("sim", ()), ("cpu", LIMITS_OF_CPU)])
def test_where_symbols_cannot_be_rebound(backend, limits, tmp_path):
    mechanism = write(
        tmp_path / "mechanism.py",
        "from uncuda._backends import session; print(session.active_target().mechanism)",
    )
    assert succeeded(forked(backend, mechanism, rebinds=False)) == "function-mode"
    failures = failures_of(PROGRAMS, backend, rebinds=False)
    assert tuple(failures) == limits, "\n".join(failures.values())
    assert all("AssertionError" in log for log in failures.values())


def test_on_torch_npu_over_a_stand_in_for_cann():
    failures = failures_of(PROGRAMS, "npu")
    # torch_npu pads each allocation; see docs/reference/backends.md.
    padded = failures.pop("strict_memory_allocated_delta")
    assert not failures, "\n".join(failures.values())
    assert "AssertionError" in padded


@pytest.mark.parametrize("vendor", ["mlu", "musa"])
def test_on_a_vendors_stand_in(vendor):
    failures = failures_of(WHERE_VENDORS_DIFFER, vendor)
    assert not failures, "\n".join(failures.values())


@pytest.mark.parametrize("device", ["mps", "xpu"])
def test_on_the_stand_in_of_a_built_in_device(device):
    failures = failures_of(PROGRAMS, device)
    # These two assert that float64 stays float64.
    limits = ("factory_functions", "legacy_tensor_constructors") if device == "mps" else ()
    assert tuple(failures) == limits, "\n".join(failures.values())
    assert all("has no float64" in log and "AssertionError" in log for log in failures.values())
