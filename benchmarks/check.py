"""Times `uncuda check` over the installed sources of transformers and torch."""

import json
import os
import subprocess
import sys
import time
from importlib.util import find_spec


def measure(package: str) -> str:
    spec = find_spec(package)
    assert spec and spec.origin, f"{package} is not installed"
    command = [sys.executable, "-m", "uncuda", "check", "--json", os.path.dirname(spec.origin)]
    cpu, wall = sum(os.times()[2:4]), time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    cpu, wall = sum(os.times()[2:4]) - cpu, time.perf_counter() - wall
    report = json.loads(output)
    millions = report["lines"] / 1e6
    unread = sum(bool(file["problems"]) for file in report["files"])
    return (
        f"{package:13} {millions:.2f} million lines, {report['total_cuda_refs']} findings, "
        f"{unread} files unread; for a million lines: {wall / millions:.1f} s, "
        f"{cpu / millions:.1f} CPU-seconds"
    )


if __name__ == "__main__":
    for name in ("transformers", "torch"):
        print(measure(name))
