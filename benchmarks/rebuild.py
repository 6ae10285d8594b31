"""Times the rebuild of a small `load_inline` extension after an edit to its kernel.

It compares builds with and without precompiled headers, and those of another Python's
installation of uncuda if one is named:

    python benchmarks/rebuild.py [OTHER_PYTHON]
"""

import os
import subprocess
import sys
import tempfile

# Builds once for each factor, and prints the seconds that each took.
PROGRAM = r"""
import sys, time, torch
from torch.utils.cpp_extension import load_inline

SOURCE = '''
#include <HEADER>
#include <c10/cuda/CUDAException.h>

__global__ void scale_kernel(const float* x, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = FACTOR * x[i];
}

torch::Tensor scale(torch::Tensor x) {
  auto out = torch::empty_like(x);
  int n = x.numel();
  scale_kernel<<<(n + 255) / 256, 256>>>(x.data_ptr<float>(), out.data_ptr<float>(), n);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}
'''
folder, header, *factors = sys.argv[1:]
x = torch.rand(1000, device="cuda")
for factor in factors:
    source = SOURCE.replace("HEADER", header).replace("FACTOR", factor)
    began = time.perf_counter()
    module = load_inline(
        "scaling", "torch::Tensor scale(torch::Tensor x);", source, functions=["scale"],
        build_directory=folder,
    )
    print(time.perf_counter() - began)
    assert torch.equal(module.scale(x), int(factor) * x)
"""
STEPS = (
    *("first build", "edit, same process", "edit, new process"),
    "the last, without torch/extension.h",
)


def measure(python: str, **variables: str) -> list[float]:
    """The seconds for each of STEPS, from an empty cache."""
    with tempfile.TemporaryDirectory() as work:
        program = os.path.join(work, "program.py")
        with open(program, "w") as file:
            file.write(PROGRAM)
        environment = {**os.environ, "UNCUDA_CACHE_DIR": os.path.join(work, "cache"), **variables}

        def build(header: str, *factors: str) -> list[float]:
            command = [python, "-m", "uncuda", "run", "-q", "--backend", "sim", program]
            printed = subprocess.check_output([*command, work, header, *factors], env=environment)
            return list(map(float, printed.split()))

        times = build("torch/extension.h", "2", "3") + build("torch/extension.h", "4")
        # `load_inline` includes this one anyway.
        build("torch/types.h", "5")
        return times + build("torch/types.h", "6")


if __name__ == "__main__":
    rows = {
        "precompiled": measure(sys.executable),
        # Such a cache has no room for them.
        "not precompiled": measure(sys.executable, UNCUDA_CACHE_SIZE="100MiB"),
        **{python: measure(python) for python in sys.argv[1:]},
    }
    for name, times in rows.items():
        print(name)
        for step, seconds, ours in zip(STEPS, times, rows["precompiled"], strict=True):
            print(f"  {step:36} {seconds:5.1f} s   precompiled takes {ours / seconds:.2f} of it")
