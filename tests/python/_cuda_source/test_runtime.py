"""What the programs in tests/kernels/programs cannot show of the runtime: C, cards and refusals."""

import select
import subprocess

import pytest

import support
from support import execute, succeeded, write
from uncuda._base.paths import INCLUDE, LIBRARIES
from uncuda._build import clang

TWO_CARDS = r"""
    #include <cuda_runtime.h>
    #include <stdio.h>

    int main(void) {
      int count = 0;
      size_t left = 0, total = 0;
      void *first, *second;
      struct cudaPointerAttributes where;
      cudaGetDeviceCount(&count);
      cudaMalloc(&first, 40 << 20);
      cudaMemGetInfo(&left, &total);
      printf("%d cards, %zu of %zu MiB left\n", count, left >> 20, total >> 20);
      puts(cudaGetErrorString(cudaMalloc(&second, 40 << 20)));
      cudaSetDevice(1);
      puts(cudaGetErrorString(cudaMalloc(&second, 40 << 20)));
      cudaPointerGetAttributes(&where, second);
      printf("on card %d\n", where.device);
    }
"""


def test_a_c_program_sees_the_chosen_cards(tmp_path):
    source, program = write(tmp_path / "cards.c", TWO_CARDS), tmp_path / "cards"
    engine = [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-luncuda_kernels"]
    flags = ["-std=c99", "-Wall", "-Werror", f"-I{INCLUDE}/uncuda/cuda"]
    succeeded(execute("cc", *flags, source, *engine, "-o", program))
    cards = ["--backend", "sim", "--gpus", "2", "--gpu-memory", "64MiB"]
    result = support.uncuda("run", *cards, program)
    succeeded(result)
    lines = ["2 cards, 24 of 64 MiB left", "out of memory", "no error", "on card 1"]
    assert result.stdout.splitlines() == lines


HELPERS = """#include <cuda.h>
inline const char* text_of(CUresult result) {
  const char* text = nullptr;
  ::cuGetErrorString(result, &text);
  return text;
}
__host__ __device__ int cuMemTwice(int n) { return 2 * n; }
"""


@pytest.mark.parametrize("way", [{}, {"UNCUDA_CLANG": "none"}], ids=["usual", "no-clang"])
@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        ("return cuMemTwice(0);", None),
        ("return *text_of(CUDA_SUCCESS);", "4: error: the driver API (cuGetErrorString)"),
        ("cuInit(0);", "8: error: the driver API (cuInit)"),
        ("CUtensorMap map;", "8: error: the driver API (CUtensorMap)"),
        ("__shfl_down(1, 1);", "8: error: __shfl_down"),
        ("cudaIpcCloseMemHandle(0);", "8: error: sharing with another process (cudaIpc"),
    ],
)
def test_only_a_use_is_refused(body, refusal, way, tmp_path):
    write(tmp_path / "a.cu", f"{HELPERS}int main() {{ {body} }}\n")
    result = support.uncuda("nvcc", "-c", "a.cu", cwd=tmp_path, **way)
    if refusal is None:
        succeeded(result)
    else:
        [line] = result.stderr.splitlines()
        assert result.returncode == 1
        assert line.startswith(f"a.cu:{refusal}") and "cannot run on the virtual GPU; " in line


def test_check_agrees_with_the_build(tmp_path):
    write(tmp_path / "a.cu", "int cuMemTwice(int);\nint main() {\n cuMemTwice(1);\n cuInit(0);\n}")
    shown = support.uncuda("check", "--backend", "sim", "a.cu", cwd=tmp_path).stdout
    assert "the driver API (cuInit)" in shown and "(cuMemTwice)" not in shown


WAITS_FOR_THE_HOST = """
    __global__ void wait_for(volatile int* flag) { while (*flag == 0) {} }
    int main() {
      int* flag;
      cudaMallocHost(&flag, 4);
      *flag = 0;
      wait_for<<<1, 1>>>(flag);
      *flag = 1;
    }
"""


def test_a_kernel_that_waits_for_the_host_says_so(tmp_path):
    if isinstance(reason := clang.search(), str):
        pytest.skip(reason)
    source = write(tmp_path / "waits.cu", WAITS_FOR_THE_HOST)
    assert support.uncuda("nvcc", source, "-o", tmp_path / "waits").stderr == ""
    with subprocess.Popen([tmp_path / "waits"], stderr=subprocess.PIPE, text=True) as program:
        try:
            assert select.select([program.stderr], [], [], support.TIME_LIMIT_S)[0]
            assert "waiting for a flag" in program.stderr.readline()
        finally:
            program.kill()
