"""Runs random kernels as loops and on fibers, and reports those whose results differ.

python tests/python/_cuda_source/compare_random_kernels.py 10000
"""

import argparse
import copy
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

from random_kernels import Kernel

HARNESS = Path(__file__).with_name("random_kernels.cuh")
KERNELS_PER_FILE = 100
LOOPS = {"UNCUDA_SPLIT_KERNELS": "yes"}
FIBERS = {"UNCUDA_SPLIT_KERNELS": "no"}
HOST_COMPILER = {"UNCUDA_CLANG": "none"}


def program(kernels):
    runs = [f"run({it.seed}, {it.dimensions}, seed_{it.seed}::kernel_{it.seed});" for it in kernels]
    text = "\n".join([*(it.text for it in kernels), "int main() {", *runs, "}"])
    lines, depth = [], 0
    for line in filter(None, text.splitlines()):
        lines.append("  " * (depth - line.startswith("}")) + line)
        depth += line.count("{") - line.count("}")
    return "\n".join([HARNESS.read_text(), *lines, ""])


class NotBuiltError(Exception):
    pass


def build_and_run(text, settings):
    """What the compiler printed, and what the program did."""
    nvcc = [sys.executable, "-m", "uncuda", "nvcc", "-v", "--keep", "random.cu"]
    with tempfile.TemporaryDirectory(prefix="uncuda-") as folder:
        Path(folder, "random.cu").write_text(text)
        options = {"cwd": folder, "capture_output": True, "text": True}
        build = subprocess.run(nvcc, env=os.environ | settings, **options)
        # The host's compiler takes over from a clang that is missing, or that fails.
        is_by_clang = Path(folder, "random.lowered.bc").exists() and "be slow" not in build.stderr
        if build.returncode != 0 or is_by_clang == (settings == HOST_COMPILER):
            raise NotBuiltError(f"does not build with {settings}: {build.stderr}")
        return build.stderr, subprocess.run(["./a.out"], **options).stdout


def differences(kernels, judges):
    """What is wrong with each kernel that fails, by its seed."""
    try:
        log, ours = build_and_run(program(kernels), LOOPS)
        verdicts = [build_and_run(program(kernels), settings)[1] for settings in judges]
    except NotBuiltError as error:
        halves = [kernels[::2], kernels[1::2]] if len(kernels) > 1 else []
        found = {seed: why for it in halves for seed, why in differences(it, judges).items()}
        return found or {kernels[0].seed: str(error)}
    found = {}
    for seed in (kernel.seed for kernel in kernels):
        own = re.compile(rf"^{seed}: (.*)", re.MULTILINE).findall
        for theirs in verdicts:
            for got, expected in zip_longest(own(ours) or ["failed"], own(theirs), fillvalue=""):
                if got != expected or "failed" in got:
                    found.setdefault(seed, f"differs: {got}; expected {expected}")
        if fallback := re.search(rf"^uncuda: .*kernel_{seed}(?!\d).*", log, re.MULTILINE):
            found[seed] = f"ran on fibers: {fallback[0]}"
    return found


def without(statement, text):
    return text.replace(f"\n{statement}\n", "\n", 1)


def is_unused(statement, text):
    """Whether the rest needs nothing that it declares. A name is declared where it first occurs."""
    before, found, after = text.partition(f"\n{statement}\n")
    names = re.compile(r"\bv\d+\b").findall
    return found and not (set(names(found)) - set(names(before))) & set(names(after))


def shrink(kernel, complaint, judges):
    """Leaves out each statement without which the kernel fails in the same way."""
    left = list(kernel.statements)
    while statement := max((it for it in left if is_unused(it, kernel.text)), key=len, default=""):
        left.remove(statement)
        smaller = copy.copy(kernel)
        smaller.text = without(statement, kernel.text)
        now = differences([smaller], judges).get(kernel.seed, "")
        if now.partition(":")[0] == complaint.partition(":")[0]:
            kernel, complaint, left = smaller, now, [without(statement, it) for it in left]
    return kernel, complaint


def compare(seeds, folder, judges=(FIBERS,), should_shrink=False, jobs=1):
    """Yields a line for each kernel that fails, and leaves it in `folder` as a program."""
    files = [seeds[at : at + KERNELS_PER_FILE] for at in range(0, len(seeds), KERNELS_PER_FILE)]
    with ThreadPoolExecutor(jobs) as pool:
        for found in pool.map(lambda it: differences(list(map(Kernel, it)), judges), files):
            for seed, complaint in found.items():
                kernel, path = Kernel(seed), folder / f"seed_{seed}.cu"
                if should_shrink:
                    kernel, complaint = shrink(kernel, complaint, judges)
                folder.mkdir(parents=True, exist_ok=True)
                headline = complaint.splitlines()[0]
                path.write_text(f"// Seed {seed} {headline}\n{program([kernel])}")
                yield f"{path} {complaint}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--host-compiler", action="store_true", help="compare with its build too")
    parser.add_argument("--shrink", action="store_true", help="make each failing kernel smaller")
    parser.add_argument("--failures", type=Path, default=Path("build/random-kernels"))
    options = parser.parse_args()
    try:
        build_and_run(program([]), LOOPS)
    except NotBuiltError as error:
        return f"even a program without kernels {error}"
    seeds = range(options.first, options.first + options.count)
    judges = [FIBERS, HOST_COMPILER] if options.host_compiler else [FIBERS]
    failures = 0
    for line in compare(seeds, options.failures, judges, options.shrink, options.jobs):
        print(line, flush=True)
        failures += 1
    print(f"{failures} of {len(seeds)} kernels failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
