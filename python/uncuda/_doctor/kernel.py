"""Whether clang gives CUDA kernels their fast path, found by building and running one."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

from uncuda._backends import installed
from uncuda._base import settings
from uncuda._build import clang
from uncuda._cuda_source import compiler, with_clang
from uncuda._cuda_source.source import Setting, Source
from uncuda.exceptions import BuildError, ValidationError

_PROGRAM = """
__managed__ int total;
__global__ void add() {
  __shared__ int sums[2];
  int sum = threadIdx.x;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) total = sums[0] + sums[1];
}
int main() {
  add<<<1, 64>>>();
  return cudaDeviceSynchronize() != cudaSuccess || total != 63 * 64 / 2;
}
"""


def _failure(found: clang.Clang) -> str | None:
    try:
        with tempfile.TemporaryDirectory(prefix="uncuda-") as work:
            source, built, program = (str(Path(work, name)) for name in ("k.cu", "k.o", "k"))
            Path(source).write_text(_PROGRAM)
            with_clang.compile_cuda(found, Source(source, [], is_cuda=True), built, Setting())
            compiler.run([*compiler.with_engine([built]), "-o", program])
            ran = subprocess.run([program], capture_output=True, timeout=installed.time_limit())
    except (BuildError, ValueError, OSError, subprocess.TimeoutExpired) as error:
        return compiler.first_error(error)
    return f"its program ended with status {ran.returncode}" if ran.returncode else None


def examine() -> tuple[str, str, str]:
    """Return the status, what was found, and the fix. Only CUDA sources need clang."""
    try:
        found, named = clang.search(), settings.variable("CLANG")
    except ValidationError:
        return "skipped", "UNCUDA_CLANG is refused", ""
    except OSError as error:
        return "skipped", f"no compiler can be started: {error}", ""
    if isinstance(found, clang.Clang):
        described = f"clang {found.version} ({found.program})"
        if (failure := _failure(found)) is None:
            return "ok", f"{described} builds a CUDA kernel that runs", ""
        problem = f"{described} cannot build a CUDA kernel that runs: {failure}"
    elif named is None or named.lower() == "none":
        return "skipped", f"{found}; for fast CUDA kernels, {clang.HOW_TO_INSTALL}", ""
    else:
        problem = found
    return "warning", problem, f"For fast kernels, {clang.HOW_TO_INSTALL}."
