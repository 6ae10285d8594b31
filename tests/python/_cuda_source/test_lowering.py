"""Which kernels the pass cuts into loops, and what it says of the others."""

import re
from pathlib import Path

import pytest

import support
from support import execute, succeeded, write
from uncuda._build import clang

SOURCES = Path(__file__).parents[2] / "kernels"
ON_FIBERS = re.compile(r"kernel (.*) runs on fibers, because (.*)")


@pytest.fixture(autouse=True)
def needs_clang():
    if isinstance(reason := clang.search(), str):
        pytest.skip(reason)


def build(folder, *words, **settings):
    """The reason for each kernel that is left to fibers."""
    result = support.uncuda("nvcc", "-v", *words, cwd=folder, **settings)
    succeeded(result)
    assert "will be slow" not in result.stderr
    return dict(ON_FIBERS.findall(result.stderr))


def test_only_what_cannot_be_cut_runs_on_fibers(tmp_path):
    source = SOURCES / "obstacles.cu"
    expected = dict(re.findall(r"^// (\w+): (.*)", source.read_text(), re.MULTILINE))
    assert build(tmp_path, "-O2", source) == expected
    assert execute(tmp_path / "a.out").returncode == 0
    forced = build(tmp_path, source, UNCUDA_SPLIT_KERNELS="no")
    assert forced.keys() > expected.keys()
    assert set(forced.values()) == {"UNCUDA_SPLIT_KERNELS says so"}
    assert execute(tmp_path / "a.out").returncode == 0


def test_ordinary_kernels_are_all_cut(tmp_path):
    names = ("algorithms", "control_flow", "language")
    write(tmp_path / "all.cu", "".join(f'#include "{SOURCES / name}.cu"\n' for name in names))
    assert build(tmp_path, "-c", "all.cu") == {}


@pytest.mark.parametrize(
    ("kernel", "start", "cause"),
    [
        ("*out = get() + (1U << kWidth);", "", "shift count"),
        ("*out = get();", "#ifndef __CUDA_ARCH__\n[] {}();\n#endif", "__CUDA_ARCH__"),
    ],
)
def test_what_clang_would_get_wrong_is_left_to_the_host_compiler(tmp_path, kernel, start, cause):
    program = f"""\
        template <int kWidth, typename Get> __global__ void put(int* out, Get get) {{ {kernel} }}
        int main() {{
          int* out;
          cudaMallocManaged(&out, 8);
          {start}
          put<32><<<1, 1>>>(out, [] __device__() {{ return 1; }});
          put<32><<<1, 1>>>(out + 1, [] __device__() {{ return 2; }});
          printf("%d %d", out[0], out[1]);
        }}
        """
    result = support.uncuda("nvcc", write(tmp_path / "k.cu", program), cwd=tmp_path)
    assert re.search(f"will be slow.*{cause}", result.stderr)
    assert succeeded(execute(tmp_path / "a.out")) == "1 2"


def test_each_compiler_can_launch_the_others_kernels(tmp_path):
    declarations = (
        "namespace v2 { __global__ void by_clang(int*); __global__ void by_gcc(int*); }\n"
    )
    first = """\
        __global__ void v2::by_clang(int* out) { out[0] = __shfl_sync(~0U, threadIdx.x, 3); }
        void launch(int* out) { v2::by_gcc<<<1, 32>>>(out); }
        """
    second = """\
        __global__ void v2::by_gcc(int* out) { out[1] = __syncthreads_count(1); }
        void launch(int* out);
        int main() {
          int* out;
          cudaMallocManaged(&out, 8);
          v2::by_clang<<<1, 32>>>(out);
          launch(out);
          printf("%d %d", out[0], out[1]);
        }
        """
    build(tmp_path, "-c", write(tmp_path / "first.cu", declarations + first))
    source = write(tmp_path / "second.cu", declarations + second)
    succeeded(support.uncuda("nvcc", source, "first.o", cwd=tmp_path, UNCUDA_CLANG="none"))
    assert succeeded(execute(tmp_path / "a.out")) == "3 32"


def test_relocatable_code_reaches_other_files(tmp_path):
    library = """\
        __device__ int offset = 5;
        __device__ int lane_sum(int value) { return __reduce_add_sync(~0U, value); }
        __host__ __device__ int side() {
        #ifdef __CUDA_ARCH__
          return 100;
        #else
          return 1000;
        #endif
        }
        """
    program = """\
        #include <cstdio>
        extern __device__ int offset;
        __device__ int lane_sum(int value);
        __host__ __device__ int side();
        __global__ void total(int* out) { *out = lane_sum(1) + offset + side(); }
        int main() {
          int *out, now = 6;
          cudaMallocManaged(&out, 4);
          cudaMemcpyToSymbol(offset, &now, 4);
          total<<<1, 32>>>(out);
          printf("%d", *out + side());
        }
        """
    sources = write(tmp_path / "library.cu", library), write(tmp_path / "main.cu", program)
    reasons = build(tmp_path, "-rdc=true", *sources)
    assert reasons == {"total": "it calls lane_sum, which is in another file"}
    assert succeeded(execute(tmp_path / "a.out")) == "1138"
    result = support.uncuda("nvcc", *sources, cwd=tmp_path)
    assert result.returncode == 1
    assert re.search("lane_sum.*-rdc=true", result.stderr)
