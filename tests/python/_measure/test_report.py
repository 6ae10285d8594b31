"""`uncuda run --report`."""

import json
import signal
import subprocess

import pytest

from support import UNCUDA, environment, stand_in, succeeded, uncuda, write

MIB = 2**20
PROGRAM = """\
import os, torch
weights = torch.empty(20 * 2**30, dtype=torch.uint8, device="cuda")  # <script>
torch.cuda.profiler.start()
torch.ones(2**20, device="cuda")
"""


def report_of(folder, source, *flags, **variables):
    write(folder / "job.py", source)
    result = uncuda("run", "--report", "r.json", *flags, "job.py", cwd=folder, **variables)
    return result, json.loads((folder / "r.json").read_text())


def verdicts(report):
    return {card["gpu"]: card["fits"] for card in report["profiles"]}


def test_report_has_peaks_lines_cards_and_calls(tmp_path):
    result, report = report_of(tmp_path, PROGRAM, "--gpu", "h100")
    assert succeeded(result) == "" and "does not fit: rtx3060, t4" in result.stderr
    assert (report["format"], report["version"], report["backend"]) == ("uncuda-report", 1, "sim")
    (device,) = report["devices"]
    assert set(device) >= {
        *("pid", "index", "peak_allocated_bytes", "peak_reserved_bytes", "out_of_memory_errors"),
        *("refused_demand_bytes", "timeline", "lines_at_peak"),
    }
    assert device["peak_allocated_bytes"] == (20 * 1024 + 4) * MIB
    assert max(sample[1] for sample in device["timeline"]) == device["peak_allocated_bytes"]
    held = [(line["line"], line["bytes"], line["source"][:7]) for line in device["lines_at_peak"]]
    assert held == [(2, 20 * 1024 * MIB, "weights"), (4, 4 * MIB, "torch.o")]
    assert (verdicts(report)["t4"], verdicts(report)["l4"]) == ("no", "yes")
    calls = {call["name"]: call["outcome"] for call in report["calls"]}
    assert calls == {"cuda.profiler.start": "ignored", "torch.device": "translated"}


def test_report_after_running_out_of_memory(tmp_path):
    result, report = report_of(tmp_path, PROGRAM, "--gpu", "t4")
    assert result.returncode == report["exit_status"] == 1
    assert "out of memory when it needed 20.0 GiB" in result.stderr
    assert (verdicts(report)["rtx5080"], verdicts(report)["h100"]) == ("no", "unknown")


def test_report_after_a_hard_crash(tmp_path):
    result, report = report_of(tmp_path, f"{PROGRAM}os.kill(os.getpid(), 9)", "--gpu=l4")
    assert result.returncode == report["exit_status"] == -signal.SIGKILL
    assert report["devices"][0]["lines_at_peak"][0]["line"] == 2 and report["calls"]
    result, report = report_of(tmp_path, "import os; os.kill(os.getpid(), 11)")
    assert result.returncode == report["exit_status"] == -signal.SIGSEGV


def test_termination_reaches_the_program(tmp_path):
    source = "import time; print(flush=True); time.sleep(60)"
    command = [UNCUDA, "run", "--report", tmp_path / "r.json", "-c", source]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as supervisor:
        supervisor.stdout.readline()
        supervisor.terminate()
    assert supervisor.returncode == -signal.SIGTERM
    assert json.loads((tmp_path / "r.json").read_text())["exit_status"] == -signal.SIGTERM


def test_report_has_what_each_child_process_allocated(tmp_path):
    source = """
        import multiprocessing, torch
        def allocate(count, index):
            torch.empty(count, dtype=torch.uint8, device=index)
        def drop():
            held.pop().cpu()
            torch.cuda.empty_cache()
        def drop_and_allocate():
            held.pop()
            allocate(2**32, 0)
        if __name__ == "__main__":
            held = [torch.empty(n, dtype=torch.uint8, device=0) for n in (10 * 2**30, 512)]
            for method, work, *args in [
                ("fork", drop), ("fork", drop_and_allocate), ("spawn", allocate, 2**22, 1)
            ]:
                child = multiprocessing.get_context(method).Process(target=work, args=args)
                child.start()
                child.join()
                assert child.exitcode == 0
        """
    result, report = report_of(tmp_path, source, "--gpus", "2", "--gpu", "h100")
    succeeded(result)
    peaks = [(device["index"], device["peak_allocated_bytes"]) for device in report["devices"]]
    assert peaks == [(0, 10 * 2**30 + 512), (0, 2**32), (1, 4 * MIB)]
    fork = report["devices"][1]
    assert [(line["line"], line["bytes"]) for line in fork["lines_at_peak"]] == [(4, 2**32)]
    # The fork's card also holds what it inherited.
    assert (verdicts(report)["rtx3060"], verdicts(report)["t4"]) == ("no", "yes")


def test_report_on_a_vendors_device_lists_cpu_fallbacks(tmp_path):
    source = "import torch; torch.ones(2**20).cuda().i0()"
    result, report = report_of(tmp_path, source, **stand_in("npu"))
    assert report["cpu_fallbacks"] == ["aten::i0.out"] and "CAUTION" in result.stderr
    # torch_npu pads each of the two blocks.
    assert report["devices"][0]["peak_allocated_bytes"] == 8 * MIB + 1024


def test_report_on_a_stand_in_that_keeps_no_peaks(tmp_path):
    source = "import torch; torch.ones(8).cuda()"
    result, report = report_of(tmp_path, source, "--backend", "mps", **stand_in("mps"))
    assert "Traceback" not in result.stderr and report["devices"] == []


def test_page_is_self_contained_and_keeps_text_as_text(tmp_path):
    (tmp_path / "<b> é.py").write_bytes(f"import old\n{PROGRAM}".encode("utf-8-sig"))
    old = "#coding:latin-1\r\nimport torch\r\nkept = torch.ones(1).cuda()  # déjà\r\n"
    (tmp_path / "old.py").write_bytes(old.encode("latin-1"))
    succeeded(uncuda("run", "--gpu=l4", "--report=r.html", "<b> é.py", "<i>", cwd=tmp_path))
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<svg" in page and "&lt;script&gt;" in page and "&lt;b&gt; é.py" in page
    assert "déjà" in page
    assert not any(text in page for text in ("<script", "<b>", "<i>", "http", "src="))


@pytest.mark.parametrize("name", ["report.txt", "absent/report.json"])
def test_bad_report_path_is_refused_before_the_program_runs(tmp_path, name):
    result = uncuda("run", "--report", name, "-c", "print('ran')", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "") and name in result.stderr
