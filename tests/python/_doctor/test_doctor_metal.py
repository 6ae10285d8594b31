"""Apple's GPU, through a stand-in for Metal."""

import json

import pytest
from native_stand_ins import Device, faults, library_folder, machine

from support import succeeded, uncuda, write

M2 = Device("Apple M2", "none", total_mb=100, free_mb=100, allocatable_mb=60)
# As the header of the real libtorch_cpu.dylib has it.
WITH_MPS = "/System/Library/Frameworks/MetalPerformanceShaders.framework"


@pytest.fixture
def mac(tmp_path):
    def variables(*gpus, torch_links=WITH_MPS):
        write(tmp_path / "torch/__init__.py", "raise ImportError")
        write(tmp_path / "torch/version.py", "__version__ = '2.9.0'")
        write(tmp_path / "torch/lib/libtorch_cpu.dylib", "\0" * 3000 + torch_links)
        return {
            **machine(),
            "UNCUDA_METAL_LIBRARY": library_folder("metal") / "Metal",
            "STAND_IN_APPLE": "".join(map(str, gpus)),
            "PYTHONPATH": tmp_path,
        }

    return variables


def examine(*flags, **variables):
    result = json.loads(uncuda("doctor", "--no-mpi", "--json", *flags, **variables).stdout)
    return result, {finding["code"]: finding["level"] for finding in result["findings"]}


def test_the_gpu_is_described_and_matched_with_torch(mac, tmp_path):
    result, findings = examine("-o", tmp_path / "card.json", **mac(M2))
    gpu, _ = result["fingerprint"]["devices"]
    expected = {"vendor": "apple", "name": "Apple M2", "total_mb": 100, "free_mb": 100}
    expected |= {"usable": True, "unified_memory": True, "max_buffer_mb": 60, "apple_family": 8}
    assert {key: gpu[key] for key in expected} == expected
    assert result["torch"]["mps_available"] and findings["mps-usable"] == "note"
    assert (result["gpu"]["name"], result["gpu"]["source"]) == ("Apple M2", "metal")
    succeeded(uncuda("card", "validate", tmp_path / "card.json"))
    text = succeeded(uncuda("doctor", "--no-mpi", **mac(M2)))
    assert "100 MB, 100 MB free, unified memory, family Apple8" in text


def test_free_memory_is_at_most_the_hosts(mac):
    result, _ = examine(**mac(M2._replace(total_mb=2**30)))
    gpu, cpu = result["fingerprint"]["devices"]
    assert 0 < gpu["free_mb"] <= cpu["total_mb"] < gpu["total_mb"]


def test_a_torch_without_mps(mac):
    result, findings = examine(**mac(M2, torch_links="Accelerate.framework"))
    assert not result["torch"]["mps_available"] and findings["torch-wrong-build"] == "error"


def test_no_gpu(mac):
    result, findings = examine(**mac())
    assert not result["torch"]["mps_available"] and findings["metal-without-gpu"] == "warning"


def test_a_missing_method_or_a_crash(mac):
    result, findings = examine(**mac(M2), STAND_IN_LACKS="supportsFamily:")
    assert "apple_family" not in result["fingerprint"]["devices"][0] and "mps-usable" in findings
    _, findings = examine(**mac(M2), **faults(MTLCopyAllDevices="crash"))
    assert findings["probe-failed"] == "error" and "metal-without-gpu" not in findings
