"""The two modes in whole programs: by `run`, `activate` and pytest."""

import json
import re
import sys

import pytest

import support
from support import ROOT, execute, succeeded, write
from uncuda._build import clang

RACE = """
import torch
x = torch.ones(4, device="cuda")
with torch.cuda.stream(torch.cuda.Stream()):
    x.add_(1)
"""


def test_a_childs_finding_reaches_the_report_and_the_status(tmp_path):
    write(tmp_path / "<child>.py", RACE + "import os; os._exit(0)")
    parent = "import subprocess, sys; subprocess.check_call([sys.executable, '<child>.py'])"
    result = support.run(parent, "--sanitize", "--report", "r.json", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.count("uncuda: stream-race: ") == 1
    assert "--sanitize has 1 finding: stream-race" in result.stderr
    report = json.loads((tmp_path / "r.json").read_text())
    (finding,) = report["findings"]
    assert [side.rpartition("/")[2] for side in finding["sides"]] == [
        "<child>.py:3",
        "<child>.py:5",
    ]
    assert "wait_stream" in finding["fix"]
    from uncuda._measure.report import page

    assert "&lt;child&gt;.py:5" in page.render(report)


def test_a_finding_fails_a_program_that_activates_by_itself():
    result = support.python("import uncuda; uncuda.activate(sanitize=True)" + RACE + "print(1)")
    assert (result.returncode, result.stdout) == (1, "1\n")


def test_a_finding_fails_just_its_test(tmp_path):
    write(
        tmp_path / "test_gpu.py",
        """
        import pytest, torch

        @pytest.mark.parametrize("make", [torch.empty, torch.ones, torch.empty])
        def test_sum(make):
            make(4, device="cuda").sum()

        def test_integer_product():
            torch.mm(*torch.ones(2, 2, 2, dtype=torch.long, device="cuda"))
        """,
    )
    options = ("--uncuda-sanitize", "--uncuda-strict")
    result = execute(sys.executable, "-m", "pytest", "-q", *options, cwd=tmp_path)
    assert result.stdout.startswith("F.FF")
    assert "aten::sum reads it, at" in result.stdout


def test_pytest_confines_a_race_to_its_test_and_names_unchecked_kernels(tmp_path):
    write(
        tmp_path / "test_gpu.py",
        """
        import sys, torch

        def test_race():
            x = torch.ones(8, device="cuda")
            with torch.cuda.stream(torch.cuda.Stream()):
                x += 1

        def test_next():
            torch.ones(4, device="cuda").sum()
            print("uncuda: the accesses of the kernel k are not checked", file=sys.stderr)
        """,
    )
    result = execute(sys.executable, "-m", "pytest", "-q", "--uncuda-sanitize", cwd=tmp_path)
    assert result.stdout.startswith("F. ")
    assert result.stdout.count("the kernel k are not checked") == 1


@pytest.mark.parametrize(
    "flags", [("--backend", "cpu", "--strict"), ("--sanitize", "--no-compute")]
)
def test_a_mode_that_cannot_be_had_is_refused(flags):
    result = support.run("pass", *flags)
    assert result.returncode == 2
    assert "Traceback" not in result.stderr


def test_collectives_keep_nccls_rules_and_streams():
    launcher = ("torchrun", "--standalone", "--nproc-per-node", 2)
    program = ROOT / "tests/ranks/checked.py"
    assert "checked" in succeeded(support.uncuda("run", "--gpus", 2, *launcher, program))


def test_the_runtimes_calls_are_checked(tmp_path):
    if isinstance(reason := clang.search(), str):
        pytest.skip(reason)
    program = tmp_path / "program"
    succeeded(support.uncuda("nvcc", ROOT / "tests/kernels/checked_calls.cu", "-o", program))
    refusals = {
        "shared": "cudaErrorInvalidValue",
        "static": "cudaErrorInvalidValue",
        "bounds": "cudaErrorInvalidValue",
        "copy": "cudaErrorInvalidValue",
        "host": "cudaErrorIllegalAddress",
    }
    for case, error in refusals.items():
        assert execute(program, case).stdout.split() == ["cudaSuccess"] * 2
        later = error if case == "host" else "cudaSuccess"
        assert execute(program, case, UNCUDA_STRICT=1).stdout.split() == [error, later]
    for case in ("opted-in", "static-fits", "advised", "blocking", "event"):
        result = execute(program, case, UNCUDA_STRICT=1, UNCUDA_SANITIZE=1)
        assert succeeded(result).split() == ["cudaSuccess"] * 2
    result = support.uncuda("run", "--sanitize", program, "streams")
    assert result.returncode == 1
    assert re.search(
        r"Earlier, fill writes in stream \d+.*\n.*Then cudaMemcpy reads", result.stderr
    )
