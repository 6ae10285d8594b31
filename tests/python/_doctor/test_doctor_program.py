"""`uncuda-doctor`, the doctor without Python."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from native_stand_ins import faults, nvidia_gpu

from support import execute, succeeded, uncuda, write
from uncuda import _probe

INSTALLED = Path(_probe.__file__).parent / "lib" / "uncuda-doctor"


def between(text, first, last):
    return text[text.index(first) : text.index(last)]


def test_a_copy_under_another_name_says_what_the_command_says(tmp_path):
    program = shutil.copy(INSTALLED, tmp_path / "doctor (1)")
    flags = ("--no-mpi", "--probe", "--probe-max-mb=512", "--estimate-mb", 9000, "--compute-check")
    ours = execute(program, *flags, **nvidia_gpu(16303, 10000)).stdout
    theirs = uncuda("doctor", *flags, **nvidia_gpu(16303, 10000)).stdout
    assert "Python and torch not examined" in ours and "16303 MB, 10000 MB free" in ours
    assert "allocated 512 of 512 MB" in ours
    assert between(ours, "Libraries", "Findings") == between(theirs, "Libraries", "Findings")


def test_it_has_the_options_of_the_command():
    def options(result):
        return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", succeeded(result)))

    assert options(execute(INSTALLED, "--help")) == options(uncuda("doctor", "-h")) - {"--cluster"}


def test_json_card_and_status(tmp_path):
    card = write(tmp_path / "card.json", "old")
    flags = ("--no-mpi", "--json", "-o", card)
    succeeded(execute(INSTALLED, *flags, "--no-write-card", **nvidia_gpu(16303)))
    assert card.read_text() == "old"
    result = execute(INSTALLED, *flags, **nvidia_gpu(16303), **faults(cuInit="crash"))
    report = json.loads(result.stdout)
    assert (result.returncode, report["findings"][0]["code"]) == (1, "probe-failed")
    assert json.loads(card.read_text()) == report["vramcard"]
    assert os.listdir(tmp_path) == ["card.json"]
    succeeded(uncuda("card", "validate", card))


@pytest.mark.parametrize(
    "flags",
    [
        "--cluster",
        "--as-probe",
        "--estimate-mb",
        "--estimate-mb 0",
        "--estimate-mb 1.5",
        f"--estimate-mb {10**30}",
        "--probe --probe-step-mb 8",
        "--probe --probe-max-free-ratio nan",
        "--no-mpi -o absent/card.json",
        "--no-mpi -o .",
    ],
)
def test_bad_options_are_refused(flags, tmp_path):
    result = execute(INSTALLED, *flags.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "") and not os.listdir(tmp_path)
    assert result.stderr.startswith("uncuda-doctor: ") and result.stderr.count("\n") == 1


def test_a_bad_time_limit_is_refused():
    result = execute(INSTALLED, UNCUDA_PROBE_TIMEOUT="-1")
    assert result.returncode == 2 and "UNCUDA_PROBE_TIMEOUT" in result.stderr


def test_tables_count_characters_and_hold_no_controls():
    rows = [["é\x1b\x9b[2J", "x"], ["abc", ""]]
    assert _probe.table(rows) == ["  é [2J  x", "  abc"]
