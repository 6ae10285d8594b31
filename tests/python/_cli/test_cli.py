import csv
import json

import pytest
import torch

import uncuda as package
from support import ROOT, succeeded, uncuda, write
from uncuda._base.settings import Options
from uncuda._cli import main
from uncuda._measure.bench import cases, timing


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


def test_bench_overhead_measures_each_variant(tmp_path):
    words = ["bench", "overhead", "--iterations", "1", "--json", "--csv", tmp_path / "b.csv"]
    *calls, start = json.loads(succeeded(uncuda(*words)))["results"]
    assert 'x.to("cuda")' in {row["operation"] for row in calls} and "added_ms" in start
    for row in calls:
        assert row["ratio"]["median"] == pytest.approx(row["uncuda_us"] / row["baseline_us"])
        assert row["function_mode_ratio"]["median"] > 0
    lines = [line for line in (tmp_path / "b.csv").read_text().splitlines() if line[0] != "#"]
    written = [row["operation"] for row in csv.DictReader(lines)]
    assert written == [row["operation"] for row in (*calls, start)]


def test_bench_bandwidth_prints_a_table(monkeypatch, capsys):
    assert {case.copied >> 20 for case in cases.bandwidth()} == {1, 16, 256}
    smallest = [case for case in cases.bandwidth() if case.copied == 1 << 20]
    monkeypatch.setattr(cases, "bandwidth", lambda: smallest)
    assert main(["bench", "bandwidth", "--iterations", "1"]) == 0
    table = capsys.readouterr().out
    assert "device: sim" in table and table.count("GB/s") == 3


def test_every_benchmark_case_runs():
    """The slow ones on uncuda's side only: the hand port would take minutes."""
    listed = [case for case in cases.ops() if "4096x4096x4096" not in case.name]
    listed += [case for name in cases.MODELS for case in cases.model(name)[:2]]
    with timing.Worker(timing.Variant("cuda", Options.resolve("sim").environment())) as worker:
        assert all(worker.time(case, 1) > 0 for case in listed)


@pytest.mark.parametrize("words", [["--iterations", "0"], ["--device", "tpu"], ["--csv", "a/b/c"]])
def test_bench_refuses_bad_input(words):
    result = uncuda("bench", *words)
    assert result.returncode == 2 and "Traceback" not in result.stderr
