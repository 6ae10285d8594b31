"""A card's `device.nvml` and `device.cuda_attributes`."""

import copy
import json
import re

import pytest
from native_stand_ins import VENDOR_FILES, Device, faults, library_folder, machine, nvidia_gpu

import uncuda as api
from support import ROOT, succeeded, uncuda

STORED = ROOT / "tests/stored/card-0.1.0.json"
GPUS = [Device("NVIDIA A100", "0001:af:02.0", 40960, 30000), Device("T4", "0000:3b:00.0", 900, 0)]


def examined(variables, **more):
    return json.loads(uncuda("doctor", "--json", "--no-mpi", **variables, **more).stdout)


@pytest.fixture(scope="module")
def result():
    return examined(machine(nvidia=GPUS), STAND_IN_RESERVED_MB=900)


@pytest.fixture
def card(result):
    return copy.deepcopy(result["vramcard"])


def put(card, path, value):
    *sections, key = path.split(".")
    for section in sections:
        card = card[section]
    card[key] = value


def test_nvml_describes_cudas_first_gpu(result, card):
    assert card["device"]["nvml"] == {
        "uuid": "GPU-af",
        "vbios_version": "92.00.19.00.10",
        "architecture": "Ampere",
        "compute_capability": "8.0",
        "sm_arch": "sm_80",
        "cuda_cores": 6912,
        "memory_bus_width_bits": 5120,
        "memory_reserved_mb": 900,
        "bar1_total_mb": 65536,
        "bar1_used_mb": 3,
        "display_active": False,
        "driver_model": "TCC",
        "pci": {
            "bus_id": "00000001:AF:02.0",
            "domain": 1,
            "bus": 0xAF,
            "device": 2,
            "device_id": "0x20b010de",
            "subsystem_id": "0x034f10de",
            "link_speed_mbps": 5000,
            "link_gen_current": 2,
            "link_gen_max": 4,
            "link_width_current": 8,
            "link_width_max": 16,
        },
        "clocks_mhz": {
            "graphics": 200,
            "sm": 201,
            "memory": 202,
            "graphics_max": 1400,
            "sm_max": 1401,
            "memory_max": 1402,
        },
        "power_w": {"usage": 52.125, "limit": 400},
        "temperature_c": 41,
        "fan_speed_percent": 30,
        "utilization_percent": {"gpu": 7, "memory": 1},
        "unavailable": {},
    }
    assert card["device"]["nvml_system"] == {
        "driver_version": "580.65.06",
        "nvml_version": "13.580.65.06",
        "cuda_driver_version": 13000,
        "cuda_driver_version_text": "13.0",
        "unavailable": {},
    }
    assert result["fingerprint"]["devices"][1]["nvml"]["uuid"] == "GPU-3b"
    # The reservation is over 2% of the memory, and is neither free nor used.
    assert api.validate_vramcard(card)["issues"] == []


def test_each_attribute_has_nvidias_number(card):
    header = (VENDOR_FILES / "nvidia/cu13/include/cuda.h").read_text()
    numbers = dict(re.findall(r"CU_DEVICE_ATTRIBUTE_(\w+) *= *(\d+)", header))
    attributes = card["device"]["cuda_attributes"]
    # Apart from a few, the stand-in answers with the attribute's number times 1024.
    expected = {
        name: 1024 * int(numbers[re.sub("_(khz|bits)$", "", name).upper()]) for name in attributes
    }
    expected.update(compute_capability_major=8, compute_capability_minor=0)
    expected.update(memory_clock_rate_khz=15001000, global_memory_bus_width_bits=256)
    assert attributes == {**expected, "multiprocessor_count": 108} and len(attributes) == 35
    assert card["device"]["derived"] == {
        "theoretical_bandwidth_gb_s": 960.1,
        "max_shared_memory_per_block_optin_kb": 97,
    }


def test_what_a_driver_does_not_tell_is_null_with_its_reason(tmp_path):
    library = (library_folder("nvidia") / "libnvidia-ml.so.1").read_bytes()
    (tmp_path / "libnvidia-ml.so.1").write_bytes(library.replace(b"GetPcieSpeed", b"GetPcieSpee_"))
    older = nvidia_gpu(1024)
    older["LD_LIBRARY_PATH"] = f"{tmp_path}:{older['LD_LIBRARY_PATH']}"
    failing = faults(nvmlDeviceGetFanSpeed=3, nvmlDeviceGetClockInfo=3, nvmlSystemGetNVMLVersion=9)
    unusual = {"STAND_IN_ARCHITECTURE": 99, "STAND_IN_LAST_ATTRIBUTE": 115}
    card = examined(older, **failing, **unusual)["vramcard"]
    nvml, system = card["device"]["nvml"], card["device"]["nvml_system"]
    assert nvml["fan_speed_percent"] is nvml["clocks_mhz"]["sm"] is system["nvml_version"] is None
    calls = ["nvmlDeviceGetFanSpeed", *(f"nvmlDeviceGetClockInfo({it})" for it in range(3))]
    assert nvml["unavailable"].pop("nvmlDeviceGetPcieSpeed") == "missing_symbol"
    assert nvml["unavailable"] == dict.fromkeys(calls, "Not Supported (code 3)")
    assert system["unavailable"] == {"nvmlSystemGetNVMLVersion": "Unknown Error (code 9)"}
    assert nvml["architecture"] == 99
    assert card["device"]["cuda_attributes"]["cluster_launch"] is None
    assert api.validate_vramcard(card)["issues"] == []


def test_a_crash_among_the_details_loses_no_gpu():
    result = examined(machine(nvidia=GPUS), **faults(nvmlDeviceGetNumGpuCores="crash"))
    assert [it["free_mb"] for it in result["fingerprint"]["devices"][:2]] == [30000, 0]


def test_other_vendors_have_neither_section():
    device = examined(machine(cambricon=GPUS))["vramcard"]["device"]
    assert device["nvml"] is device["cuda_attributes"] is None


@pytest.mark.parametrize(
    ("path", "value", "level"),
    [
        ("nvml", [], "error"),
        ("nvml.pci", "x16", "error"),
        ("nvml.clocks_mhz.sm", "fast", "error"),
        ("nvml.architecture", True, "error"),
        ("nvml.bar1_total_mb", -1, "error"),
        ("nvml.compute_capability", "9.0", "warning"),
        ("cuda_attributes.warp_size", "32", "error"),
        ("cuda_attributes.multiprocessor_count", 1, "warning"),
    ],
)
def test_validation_covers_the_details(card, path, value, level):
    put(card["device"], path, value)
    issues = api.validate_vramcard(card)["issues"]
    assert [(it["level"], it["field"]) for it in issues] == [(level, f"device.{path}")]


def test_comparison_leaves_out_load_and_identity(card):
    other = copy.deepcopy(card)
    for path in ("temperature_c", "clocks_mhz.sm", "uuid", "pci.bus", "pci.link_width_current"):
        put(other["device"]["nvml"], path, 16)
    other["device"]["cuda_attributes"].update(pci_bus_id=1, ecc_enabled=1)
    rows = [row for row in api.compare_vramcards(card, other)["rows"] if row["changed"]]
    assert [(row["section"], row["field"], row["right"]) for row in rows] == [
        ("NVML", "pci.link_width_current", 16),
        ("CUDA", "ecc_enabled", 1),
    ]


def test_a_card_of_the_first_release_opens_whole(card):
    stored = api.load_vramcard(STORED)
    assert stored == json.loads(STORED.read_text()) and "nvml" not in stored["device"]
    assert api.validate_vramcard(stored)["issues"] == []
    assert not api.compare_vramcards(stored, {**stored, "device": card["device"]})["changed"]
    assert "0 of 30" in succeeded(uncuda("card", "compare", STORED, STORED))
    for section in ("gpu", "device", "stack"):
        assert stored[section].keys() <= card[section].keys()


@pytest.mark.parametrize("source", ["cuda_driver", "cuda_runtime"])
def test_vramsuites_fingerprint_gives_the_same_sections(card, source):
    ours = card["device"]
    attributes = {**ours["cuda_attributes"], "pci_domain_id": 1, "pci_bus_id": 0xAF}
    attributes["pci_device_id"] = 2
    gpus = [{"name": "T4", "details": {}}, {"name": "NVIDIA A100", "details": ours["nvml"]}]
    cuda = {"available": True, "device_index": 0, "current_device": 0, "attributes": attributes}
    nvml = {"available": True, "devices": gpus, "system": ours["nvml_system"]}
    made = api.create_vramcard({"runtime": {}, "nvml": nvml, source: cuda})
    assert made["device"] == {**ours, "cuda_attributes": attributes}
    assert made["gpu"] == {**card["gpu"], "total_vram_mb": None}
