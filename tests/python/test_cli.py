import json

import torch

import uncuda as package
from support import ROOT, succeeded, uncuda, write


def test_version_matches_the_distribution():
    assert succeeded(uncuda("--version")) == f"uncuda {package.__version__}"
    assert f'\nversion = "{package.__version__}"' in (ROOT / "pyproject.toml").read_text()


def test_info_names_the_choice_and_the_mechanism():
    report = json.loads(succeeded(uncuda("info", "--json", "--backend", "cpu")))
    assert report["torch"] == torch.__version__
    assert (report["chosen"], report["redirect"]) == ("cpu", "rebinding")
    assert {backend["name"] for backend in report["backends"]} >= {"npu", "mps", "cpu"}
    text = succeeded(uncuda("info", "--backend", "cpu", UNCUDA_REDIRECT="function-mode"))
    assert "function-mode" in text and "[OK] cpu" in text


def test_info_works_without_torch(tmp_path):
    write(tmp_path / "torch.py", "raise ModuleNotFoundError('no torch', name='torch')")
    report = json.loads(succeeded(uncuda("info", "--json", PYTHONPATH=tmp_path)))
    assert report["torch"] is None and "torch is not installed" in report["reason"]
    assert [backend["name"] for backend in report["backends"] if backend["available"]] == ["cpu"]


def test_bench_overhead_measures_each_variant():
    report = json.loads(succeeded(uncuda("bench", "overhead", "--iterations", "3", "--json")))
    assert 'x.to("cuda")' in {row["operation"] for row in report["calls"]}
    for row in report["calls"]:
        assert min(row["plain_us"], row["uncuda_ratio"], row["function_mode_ratio"]) > 0
    assert report["start"]["plain_ms"] > 0
    assert uncuda("bench", "--iterations", "0").returncode == 2
