"""What a report concludes, and how it says so."""

import json

import pytest

from support import ROOT, succeeded, uncuda, write
from uncuda import _cli
from uncuda._base.settings import Options
from uncuda._measure.report import content, devices, page, summary

GIB = 2**30
STORED = ROOT / "tests/stored/report-0.1.0.json"
UNFUSED_ON_T4 = {"kind": "attention", "fused": True, "otherwise": ["t4", "v100"]}
FUSED_ELSEWHERE = {"kind": "attention", "fused": False, "otherwise": ["rtx3060", "l4"]}


def asked(subject):
    return {"kind": "asked", "subject": subject, "file": "job.py", "line": 3}


def device(allocated, reserved=None, refused=0, weights=1, index=0, **facts):
    """As the ledger gives it, from sizes in GiB."""
    allocated, reserved = int(allocated * GIB), int((reserved or allocated) * GIB)
    held = [
        (b"\njob.py:1", devices.Role.WEIGHTS, weights * GIB),
        (b"\njob.py:2", devices.Role.ACTIVATIONS, allocated - weights * GIB),
    ]
    return {
        "index": index,
        "peak_allocated_bytes": allocated,
        "peak_reserved_bytes": reserved,
        "out_of_memory_errors": int(refused > 0),
        "refused_demand_bytes": refused * GIB,
        "need": (allocated, reserved),
        **dict.fromkeys(("steps", "peak_step", "steps_before_last_refusal"), 0),
        **{name: [(0, allocated, reserved)] for name in ("timeline", "by_step")},
        "held_at_peak": held,
        **facts,
    }


@pytest.fixture
def collect(tmp_path, monkeypatch):
    def collect(*used, notes=(), status=0, **options):
        process = {"pid": 1, "rank": None, "backend": "sim", "release": (2, 13)}
        write(tmp_path / "1.json", json.dumps(process))
        write(tmp_path / "1.ledger", "")
        write(tmp_path / "notes.jsonl", "\n".join(json.dumps({"pid": 1, **n}) for n in notes))
        monkeypatch.setattr(devices._core, "read_ledger", lambda path: list(used))
        report = content.collect(tmp_path, ["job.py"], status, [], Options.resolve(**options))
        return report, "\n".join(summary.lines(report)), page.render(report)

    return collect


def verdicts(report, *names):
    found = {card["gpu"]: card["verdict"] for card in report["profiles"]}
    return tuple(found[name] for name in names)


@pytest.mark.parametrize(
    ("used", "status", "headline"),
    [
        (device(19, 20), 0, "Fits the NVIDIA GeForce RTX 4090, with 3.0 GiB to spare"),
        (device(22, 23.5), 0, "Barely fits the NVIDIA GeForce RTX 4090, with at most 1.0 GiB"),
        (device(23.5), 0, "Does not fit the NVIDIA GeForce RTX 4090: 512.0 MiB short"),
        (device(22, 26), 0, "Does not fit the NVIDIA GeForce RTX 4090: 3.0 GiB short"),
        (device(20, refused=30), 1, "Does not fit the NVIDIA GeForce RTX 4090: at least 7.0 GiB"),
        (device(20, refused=21), 1, "Does not fit the NVIDIA GeForce RTX 4090"),
        (device(20, refused=30), 0, "Ran out of memory on the NVIDIA GeForce RTX 4090, and went"),
        (device(20, refused=30, steps=1), 1, "Ran out of memory on the"),
        (device(2), 1, "May fit the NVIDIA GeForce RTX 4090, but the run was cut short"),
    ],
)
def test_the_verdict_comes_first_and_counts_the_context(collect, used, status, headline):
    _, said, html = collect(used, status=status, gpu="rtx4090")
    assert said.startswith(headline) and f'">{headline}' in html
    assert ("--past-oom" in said) == ("Does not" in headline and status == 1)


def test_without_a_card_the_smallest_that_holds_it_is_named(collect):
    report, said, _ = collect(device(14.5))
    assert said.startswith("Needs 15.5 GiB; the smallest card that holds it is the NVIDIA GeForce")
    t4 = report["profiles"][1]
    assert (report["card"], t4["verdict"], t4["fits"]) == (None, "no", "yes")
    assert collect(device(500))[1].startswith("Needs 501.0 GiB, which is more than any one card")
    assert collect(device(2, refused=500))[1].startswith("Needs 3.0 GiB\n")
    assert collect(device(2), gpu_memory="4GiB")[1].startswith("Fits a card of 4.0 GiB, with 1.8")


@pytest.mark.parametrize(
    ("used", "note", "gpu", "expected"),
    [
        (device(13), None, "h100", ("no", "yes", "yes", "yes")),
        (device(13), UNFUSED_ON_T4, "h100", ("no", "unknown", "yes", "unknown")),
        (device(30), UNFUSED_ON_T4, "h100", ("no", "no", "no", "unknown")),
        (device(30, weights=12), FUSED_ELSEWHERE, "v100", ("no", "no", "unknown", "unknown")),
        (device(13), asked("capability"), "h100", ("no", "unknown", "yes", "yes")),
        (device(13), asked("capability"), "t4", ("unknown", "yes", "yes", "yes")),
        (device(13), asked("memory"), "h100", ("unknown", "yes", "yes", "yes")),
        (device(13, weights=12, steps=1), asked("memory"), "h100", ("no", "yes", "yes", "yes")),
        (device(13, refused=90), None, "h100", ("unknown",) * 4),
    ],
)
def test_a_verdict_is_withheld_only_where_it_could_turn(collect, used, note, gpu, expected):
    report, _, _ = collect(used, notes=[note] if note else [], gpu=gpu)
    assert verdicts(report, "rtx3060", "t4", "l4", "mi300") == expected


def test_another_card_is_charged_its_own_workspaces(collect):
    held = [(b"\n", devices.Role.WORKSPACE, 2 * 8_519_680)]
    report, _, _ = collect(device(1, held_at_peak=held), gpu="a100-80")
    needs = {card["gpu"]: card["need_bytes"] for card in report["profiles"]}
    assert needs["h100"] - needs["a100-80"] == 2 * (32 * 2**20 - 8_519_680)


def test_of_many_devices_the_hungriest_decides(collect):
    used = [device(30 if index == 5 else 2, index=index) for index in range(64)]
    report, said, html = collect(*used, gpu="a100-40")
    assert verdicts(report, "l4") == ("no",) and "cuda:5 (the hungriest of 64)" in said
    assert len(said.splitlines()) < 10 and html.count("<svg") == 1 and "and 62 more" in html


def test_a_run_without_computing_says_what_it_made_up_and_missed(collect):
    inner = {"kind": "assumed", "file": "/site-packages/<a>.py", "line": 1, "assumption": "<b>"}
    notes = [
        {**inner, "caller_file": None, "caller_line": None},
        *[{**inner, "caller_file": "job.py", "caller_line": 7}] * 2,
        {"kind": "withheld", "action": "write", "path": "<i>.pt"},
        {"kind": "ended", "reason": "steady", "steps": 6, "varies": True},
        {"kind": "caveat", "text": "A <u>caveat."},
        {"kind": "rank", "rank": 3, "ranks": 64, "stands_in": True},
    ]
    report, said, html = collect(device(2), notes=notes, gpu="t4", no_compute=True)
    assert said.startswith("Fits") and [one["line"] for one in report["assumed"]] == [7, 1]
    for text in ("mean nothing", "6 optimizer steps", "differed", "rank 3 of 64", "caveat", ".pt"):
        assert text in said and text in html
    assert not any(tag in html for tag in ("<a>", "<u>", "<i>", "<b>"))
    assert "mean nothing" in collect(no_compute=True)[1]


def test_attention_and_questions_are_noticed_and_fit_heeds_them(tmp_path, capsys):
    source = """
        import torch
        torch.cuda.is_bf16_supported()
        q = torch.ones(1, 1, 8, 8, device="cuda", dtype=torch.bfloat16)
        torch.nn.functional.scaled_dot_product_attention(q, q, q)
        torch.cuda.get_device_properties(0).total_memory
        """
    path = tmp_path / "report.json"
    result = uncuda("run", "--report", path, write(tmp_path / "job.py", source), cwd=tmp_path)
    succeeded(result)
    assert "run again with --gpu to tell: t4, v100\n" in result.stderr
    assert "job.py:6 asked how much memory" in result.stderr
    assert [len(card["doubts"]) for card in json.loads(path.read_text())["profiles"][:2]] == [0, 1]
    assert [_cli.main(["fit", str(path), "--gpu", gpu]) for gpu in ("l4", "t4")] == [0, 1]
    assert "Tesla T4: risk unknown" in capsys.readouterr().out


def test_fit_counts_the_context_as_the_report_does(collect, tmp_path):
    path = write(tmp_path / "report", json.dumps(collect(device(14.5))[0]))
    assert _cli.main(["fit", str(path), "--gpu", "t4"]) == 1


def test_a_report_of_the_first_release_opens_and_its_keys_remain(collect, capsys):
    assert _cli.main(["fit", str(STORED), "--gpu", "t4"]) == 0
    assert "Tesla T4: risk medium: 11264 of 15360 MB" in capsys.readouterr().out
    old, (new, _, _) = json.loads(STORED.read_text()), collect(device(11), gpu="h100")
    assert new["version"] == old["version"] and set(new) >= set(old)
    assert set(new["devices"][0]) >= set(old["devices"][0])
    for before, now in zip(old["profiles"], new["profiles"], strict=False):
        assert now.items() >= before.items()
