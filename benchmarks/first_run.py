"""Times `uncuda build --force` against that of another Python's installation of uncuda."""

import os
import subprocess
import sys
import tempfile
import time


def seconds(python: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        began = time.perf_counter()
        subprocess.run(
            [python, "-m", "uncuda", "build", "--force"],
            env={**os.environ, "UNCUDA_CACHE_DIR": cache},
            capture_output=True,
            check=True,
        )
        return time.perf_counter() - began


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} OTHER_PYTHON")
    theirs, ours = seconds(sys.argv[1]), seconds(sys.executable)
    print(f"{ours:.1f} s against {theirs:.1f} s: {ours / theirs:.2f} of the time")
