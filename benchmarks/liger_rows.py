"""Compares `--no-compute` with the memory that Liger-Kernel measured on real cards.

    python benchmarks/liger_rows.py CLONE [KERNEL ...]

Each row of its CSV is measured again by the unedited script, at the commit that added the row.
Liger-Kernel must be installed, with a release of transformers that those commits can import.
"""

from __future__ import annotations

import argparse
import csv
import io
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

DATA = "benchmark/data/all_benchmark_data.csv"
KEY = ("kernel_name", "kernel_provider", "kernel_operation_mode", "x_value")
# The RTX 3090 has the capability of the one and the memory of the other.
CARDS = {
    "A100": ["a100-80"],
    "H100": ["h100"],
    "B200": ["b200"],
    "4090": ["rtx4090"],
    "3090": ["rtx3060", "--gpu-memory", "24GiB"],
}

Row = dict[str, str]


def git(clone: Path, *words: str) -> bytes:
    return subprocess.run(["git", "-C", clone, *words], capture_output=True, check=False).stdout


def memory_rows(text: str) -> list[Row]:
    return [row for row in csv.DictReader(io.StringIO(text)) if row["metric_name"] == "memory"]


def key_of(row: Row) -> tuple[str, ...]:
    return (*(row[name] for name in KEY), row["extra_benchmark_config_str"])


def runs_in(clone: Path, kernels: list[str]) -> dict[tuple[str, str, str], list[Row]]:
    """The rows of the newest CSV, by the commit that added them, their script and their card."""
    added: dict[tuple[str, str], str] = {}
    for commit in git(clone, "log", "--format=%h", "--", DATA).decode().split():
        for row in memory_rows(git(clone, "show", f"{commit}:{DATA}").decode()):
            added[row["kernel_name"], row["timestamp"]] = commit
    groups = defaultdict(list)
    for row in memory_rows(git(clone, "show", f"HEAD:{DATA}").decode()):
        if not kernels or row["kernel_name"] in kernels:
            groups[added[row["kernel_name"], row["timestamp"]], row["kernel_name"]].append(row)
    runs = defaultdict(list)
    for (commit, kernel), rows in groups.items():
        pattern = f'kernel_name.*"{kernel}"'
        found = git(clone, "grep", "-lE", pattern, commit, "--", "benchmark/scripts")
        for row in rows:
            runs[commit, found.decode().split()[0].partition(":")[2], row["gpu_name"]].append(row)
    return runs


def measure(clone: Path, commit: str, script: str, gpu_name: str) -> dict[tuple[str, ...], float]:
    card = next(words for name, words in CARDS.items() if name in gpu_name)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = git(clone, "archive", commit, "*.py", DATA)
        subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
        (folder / DATA).write_text("")
        (folder / "src/liger_kernel/__init__.py").touch()  # Or the installed package would win.
        path = os.pathsep.join([str(folder / "src"), name, os.environ.get("PYTHONPATH", "")])
        options = ["--no-compute", "--steps", "all", "--gpu", *card]
        result = subprocess.run(
            [sys.executable, "-m", "uncuda", "run", *options, script],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": path},
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            print(f"{script} at {commit} failed:\n{result.stderr[-3000:]}", file=sys.stderr)
        rows = memory_rows((folder / DATA).read_text())
    return {key_of(row): float(row["y_value_50"]) for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clone", type=Path, help="a clone of linkedin/Liger-Kernel")
    parser.add_argument("kernels", nargs="*", help="as the CSV names them (default: all)")
    args = parser.parse_args()
    if not (runs := runs_in(args.clone, args.kernels)):
        parser.error(f"{args.clone} has no such rows in {DATA}")
    out = csv.writer(sys.stdout, delimiter="\t", quotechar=None)
    out.writerow(["commit", "card", *KEY, "settings", "published", "ours", "difference"])
    for (commit, script, card), rows in runs.items():
        measured = measure(args.clone, commit, script, card)
        for row in rows:
            published, ours = float(row["y_value_50"]), measured.get(key_of(row))
            difference = "not run" if ours is None else f"{ours / published - 1:+.2%}"
            out.writerow([commit, card, *key_of(row), published, ours, difference])
        sys.stdout.flush()


if __name__ == "__main__":
    main()
