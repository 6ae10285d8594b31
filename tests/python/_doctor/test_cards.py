"""Cards, the risk estimate, and `uncuda fit`."""

import copy
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import uncuda as api
from support import succeeded, uncuda
from uncuda._cli import main

# The fields that vramsuite writes after a probe with its default limits.
VRAMSUITE_CARD = {
    "schema": "vramcard@0.1.0-alpha",
    "generated_at": "2026-05-01T09:30:00.123456+00:00",
    "gpu": {
        "index": 0,
        "name": "NVIDIA GeForce RTX 5080",
        "total_vram_mb": 16303,
        "compute_capability": "12.0",
        "major": 12,
        "minor": 0,
        "source": "nvml",
    },
    "environment": {"os_name": "Windows", "python_executable": "C:\\Users\\Zoë\\python.exe"},
    "stack": {"torch_available": True, "torch_version": "2.12.0+cu130", "nvml_error": None},
    "memory": {
        "driver_total_mb": 16303,
        "driver_free_at_scan_mb": 14052,
        "driver_used_at_scan_mb": 2251,
        "process_allocatable_mb": 1024,
        "safe_allocatable_mb": 870,
        "safety_margin_mb": 153,
        "source": "nvml",
    },
    "probe": {"available": True, "attempted_mb": 1024, "allocated_mb": 1024, "error": None},
    "known_issues": [],
    "meta": {"created_by": "VRAM Suite"},
}
TEXT = json.dumps(VRAMSUITE_CARD, indent=2, ensure_ascii=False)


@pytest.fixture
def command(capsys):
    """Runs `uncuda` in this process."""

    def run(*words):
        status = main(list(map(str, words)))
        return subprocess.CompletedProcess(words, status, *capsys.readouterr())

    return run


def changed(path, value):
    card = copy.deepcopy(VRAMSUITE_CARD)
    section, _, key = path.rpartition(".")
    (card.setdefault(section, {}) if section else card)[key] = value
    return card


def saved(folder, value, name="file.json"):
    (folder / name).write_text(json.dumps(value))
    return folder / name


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_card_loads_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "card").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert api.load_vramcard(tmp_path / "card") == VRAMSUITE_CARD


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (TEXT[:300].encode(), "cut short"),
        (TEXT.encode("utf-16")[:301], "cut short"),
        (b"", "empty"),
        (b" " * (5 << 20), "larger than 4 MiB"),
        (b"[" * 100_000, "nested more than 32"),
        (b'{"a":' * 40 + b"1" + b"}" * 40, "nested more than 32"),
        (b'{"gpu": NaN}', "not a finite number"),
        (b'{"gpu": ' + b"9" * 5000 + b"}", "not a finite number"),
        (b"\x89PNG\r\n\x1a\n", "not valid JSON"),
        (b"[1]", "a card is a JSON object"),
        (TEXT.replace("16303,", '"16 GB",').encode(), "gpu.total_vram_mb must be of type number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_card_gets_its_fault_named(command, tmp_path, content, fault):
    path = tmp_path / "card"
    path.write_bytes(content)
    validated, compared = command("card", "validate", path), command("card", "compare", path, path)
    assert validated.returncode == 1 and fault in validated.stdout and not validated.stderr
    assert compared.returncode == 2 and fault in compared.stderr
    assert "Traceback" not in compared.stderr


@pytest.mark.parametrize(
    ("path", "value", "level", "field"),
    [
        ("schema", "other@1", "error", "schema"),
        ("schema", "vramcard@9", "warning", "schema"),
        ("generated_at", "2026-02-30T00:00:00Z", "error", "generated_at"),
        ("generated_at", "2999-01-01T00:00:00Z", "warning", "generated_at"),
        ("stack", None, "error", "stack"),
        ("devices", [{"total_mb": "big"}], "error", "devices.0.total_mb"),
        ("gpu.total_vram_mb", True, "error", "gpu.total_vram_mb"),
        ("gpu.total_vram_mb", 15000, "warning", "memory.driver_total_mb"),
        ("gpu.minor", 1, "error", "gpu.compute_capability"),
        ("gpu.name", None, "warning", "gpu.name"),
        ("memory.safety_margin_mb", -1, "error", "memory.safety_margin_mb"),
        ("memory.driver_used_at_scan_mb", 100, "warning", "memory.driver_total_mb"),
        ("memory.safe_allocatable_mb", 2000, "error", "memory.safe_allocatable_mb"),
        ("memory.process_allocatable_mb", 15000, "warning", "memory.process_allocatable_mb"),
        ("probe.safe_allocatable_mb", 1, "error", "memory.safe_allocatable_mb"),
        ("risk_estimate.risk_level", "grim", "error", "risk_estimate.risk_level"),
    ],
)
def test_validation_finds_exactly_the_fault(path, value, level, field):
    assert api.validate_vramcard(VRAMSUITE_CARD)["issues"] == []
    result = api.validate_vramcard(changed(path, value))
    assert [(issue["level"], issue["field"]) for issue in result["issues"]] == [(level, field)]
    assert result["valid"] == (level == "warning")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)
PATHS = ["devices", "mpi", *VRAMSUITE_CARD]
PATHS += [f"{name}.{key}" for name in ("gpu", "memory", "probe") for key in VRAMSUITE_CARD[name]]


@settings(max_examples=150)
@given(st.sampled_from(PATHS), JSON)
def test_any_value_anywhere_is_judged_and_compared(path, value):
    card = changed(path, value)
    result = api.validate_vramcard(card)
    assert result["valid"] == all(issue["level"] != "error" for issue in result["issues"])
    assert not api.compare_vramcards(card, card)["changed"]


def test_comparison(command, tmp_path):
    right = changed("memory.driver_free_at_scan_mb", 14000)
    right["environment"]["is_wsl"] = True
    paths = saved(tmp_path, VRAMSUITE_CARD, "left"), saved(tmp_path, right, "right")
    result = json.loads(succeeded(command("card", "compare", "--json", *paths)))
    assert (result["changed"], result["total_rows"], result["changed_rows"]) == (True, 30, 2)
    rows = [(row["field"], row["delta"]) for row in result["rows"] if row["changed"]]
    assert rows == [("WSL", None), ("Driver Free at Scan MB", -52)]
    assert "2 of 30 fields differ" in succeeded(command("card", "compare", *paths))


def test_this_machines_card_is_valid_and_covers_its_devices(tmp_path):
    card = api.create_vramcard(api.collect_fingerprint(with_mpi=False))
    assert api.load_vramcard(api.save_vramcard(tmp_path / "card", card)) == card
    assert api.validate_vramcard(card)["valid"]
    assert card["environment"]["python_executable"] == sys.executable
    other = copy.deepcopy(card)
    other["devices"][-1]["total_mb"] += 5
    assert [row["delta"] for row in api.compare_vramcards(card, other)["rows"][30:]] == [5]


def test_a_card_that_cannot_be_saved_leaves_the_old_one(tmp_path):
    path = saved(tmp_path, VRAMSUITE_CARD)
    with pytest.raises(api.ValidationError):
        api.save_vramcard(path, {"gpu": object()})
    assert api.load_vramcard(path) == VRAMSUITE_CARD


@pytest.mark.parametrize(
    ("required", "free", "level"),
    [
        *[(699, 1000, "low"), (700, 1000, "medium"), (899, 1000, "medium")],
        *[(900, 1000, "high"), (1000, 1000, "high"), (1001, 1000, "critical")],
        *[(1, 0, "critical"), (0, 1000, "unknown"), (1, None, "unknown")],
    ],
)
def test_risk_levels(required, free, level):
    assert api.estimate_oom_risk(required, {"driver_free_at_scan_mb": free}).risk_level == level


def test_a_probe_sets_the_budget_unless_it_is_a_lower_bound():
    memory = {"safe_allocatable_mb": 10444, "driver_free_at_scan_mb": 14052}
    risk = api.estimate_oom_risk(8000, memory)
    assert (risk["risk_level"], risk["remaining_mb"]) == ("medium", 2444)
    assert api.estimate_oom_risk(8000, {**memory, "probe_is_lower_bound": True}).risk_level == "low"


def report_of(allocated_mb, reserved_mb, status=0):
    device = {"index": 0, "out_of_memory_errors": 0, "refused_demand_bytes": 0}
    device.update(peak_allocated_bytes=allocated_mb << 20, peak_reserved_bytes=reserved_mb << 20)
    return {"format": "uncuda-report", "version": 1, "exit_status": status, "devices": [device]}


@pytest.mark.parametrize(
    ("report", "level", "status"),
    [
        (report_of(2000, 2100), "low", 0),
        (report_of(14000, 15000), "high", 0),
        (report_of(14100, 15000), "critical", 1),
        (report_of(2000, 2100, status=1), "unknown", 1),
        (report_of(14100, 15000, status=1), "critical", 1),
    ],
)
def test_fit_on_a_card_whose_probe_stopped_early(command, tmp_path, report, level, status):
    card = saved(tmp_path, VRAMSUITE_CARD, "card")
    result = command("fit", saved(tmp_path, report), "--card", card, "--json")
    assert (json.loads(result.stdout)["risk_level"], result.returncode) == (level, status)


@pytest.mark.parametrize(
    ("report", "fault"),
    [
        (VRAMSUITE_CARD, "not a report"),
        ({**report_of(1, 1), "version": 2}, "its version is 2"),
        ({**report_of(1, 1), "devices": []}, "no GPU memory"),
        ({**report_of(1, 1), "devices": [{}]}, "peak_allocated_bytes must be a number"),
    ],
)
def test_fit_refuses_what_it_cannot_rate(command, tmp_path, report, fault):
    result = command("fit", saved(tmp_path, report), "--gpu", "t4")
    assert result.returncode == 2 and fault in result.stderr


def test_fit_reads_a_real_report(tmp_path):
    program = "import torch; torch.empty(11 << 30, dtype=torch.uint8, device='cuda')"
    path = tmp_path / "report.json"
    succeeded(uncuda("run", "--gpu", "h100", "--report", path, "-c", program))
    assert "Tesla T4: risk medium: 11264 of 15360 MB" in succeeded(
        uncuda("fit", path, "--gpu", "t4")
    )


def test_a_card_from_a_fingerprint_of_vramsuites():
    gpu = {"name": "RTX 5080", "total_vram_mb": 16303}
    nvml = {"available": True, "devices": [{**gpu, "free_vram_mb": 14052, "used_vram_mb": 2251}]}
    torch = {"cuda_available": True, "devices": [{**gpu, "compute_capability": "12.0"}]}
    card = api.create_vramcard({"runtime": {}, "nvml": nvml, "torch": torch})
    assert {**gpu, "compute_capability": "12.0", "source": "nvml"}.items() <= card["gpu"].items()
    assert card["memory"]["driver_free_at_scan_mb"] == 14052
    assert api.validate_vramcard(card)["issues"] == []
    assert api.create_vramcard({"torch": torch})["gpu"]["source"] == "torch"
    with pytest.raises(api.ValidationError, match="not array"):
        api.create_vramcard([])


@pytest.mark.parametrize("memory", [8192, {"safe_allocatable_mb": "870"}])
def test_a_mistyped_budget_is_refused(memory):
    with pytest.raises(api.ValidationError, match="memory"):
        api.estimate_oom_risk(1, memory)


def test_cards_that_cannot_be_right_are_refused(command, tmp_path):
    with pytest.raises(api.ValidationError, match="not str"):
        api.compare_vramcards("left.json", "right.json")
    (issue,) = api.validate_vramcard({**VRAMSUITE_CARD, "devices": [{}] * 1025})["issues"]
    assert issue["field"] == "devices"
    memory = {"driver_total_mb": 16303, "driver_free_at_scan_mb": 99999}
    card = api.save_vramcard(tmp_path / "card", {**VRAMSUITE_CARD, "memory": memory})
    result = command("fit", card, "--card", card)
    assert result.returncode == 2 and "exceeds memory.driver_total_mb" in result.stderr


def test_a_name_that_the_terminal_cannot_show(tmp_path):
    left = api.save_vramcard(tmp_path / "left", VRAMSUITE_CARD)
    right = api.save_vramcard(tmp_path / "right", {**VRAMSUITE_CARD, "gpu": {"name": "昇腾"}})
    assert "\\u6607" in succeeded(uncuda("card", "compare", left, right, PYTHONIOENCODING="ascii"))
