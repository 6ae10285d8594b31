"""Times `uncuda doctor` beside torch's own report on the environment, in alternation."""

import statistics
import subprocess
import sys
import time

ROUNDS = 7
COMMANDS = {
    "torch.utils.collect_env": ["torch.utils.collect_env"],
    "uncuda doctor --no-mpi": ["uncuda", "doctor", "--no-mpi"],
    "uncuda doctor": ["uncuda", "doctor"],
}


def seconds(words: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", *words], capture_output=True, check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    rounds = [[seconds(words) for words in COMMANDS.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(samples) for samples in zip(*rounds, strict=True)]
    for name, median in zip(COMMANDS, medians, strict=True):
        print(f"{name:26} {median:6.3f} s  {medians[0] / median:5.1f}x")
