"""Finding CUB, Thrust and libcu++. The programs in tests/kernels/programs use them."""

import sys

import pytest

import support
from support import write
from uncuda._build import cccl, clang
from uncuda._cuda_source import compiler
from uncuda._cuda_source.source import Setting, Source
from uncuda._libraries import cpp_extension
from uncuda._source.check import cuda_sources
from uncuda.exceptions import BuildError

needs_clang = pytest.mark.skipif(isinstance(clang.search(), str), reason="needs clang")


def build(folder, text, *flags):
    source = Source(str(write(folder / "k.cu", text)), list(flags), is_cuda=True)
    return compiler.compile_source(source, str(folder / "k.o"), Setting())


def test_cuda_12s_wheel_comes_first(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tmp_path / "first"), str(tmp_path / "second")])
    assert cccl.folder() is None
    for place in ("first/nvidia/cu13/include/cccl", "second/nvidia/cuda_cccl/include"):
        write(tmp_path / place / "cub/cub.cuh", "")
        assert cccl.folder() == str(tmp_path / place)


@needs_clang
@pytest.mark.parametrize(
    ("header", "library"),
    [
        ("cub/device/device_radix_sort.cuh", "CUB"),
        ("thrust/sort.h", "Thrust"),
        ("cuda/atomic", "libcu++"),
    ],
)
def test_without_the_extra_the_build_and_the_check_say_what_to_install(
    header, library, tmp_path, monkeypatch
):
    monkeypatch.setattr(cccl, "folder", lambda: None)
    text = f'#include <thrust/complex.h>\n#include <{header}>\n#include "cuda/ops.h"\n'
    with pytest.raises(BuildError) as caught:
        build(tmp_path, text)
    assert (
        str(caught.value)
        == f"{tmp_path}/k.cu:2: error: {library} is missing; {cccl.HOW_TO_INSTALL}"
    )
    ((_, line, _, use),) = cuda_sources.in_file("k.cu", text.encode())
    assert line == 2 and library in use.name and use.advice == cccl.HOW_TO_INSTALL


@needs_clang
def test_a_projects_own_copy_comes_first(tmp_path):
    write(tmp_path / "own/cub/device/device_radix_sort.cuh", "using Own = int;")
    text = "#include <cub/device/device_radix_sort.cuh>\nOwn own;"
    assert build(tmp_path, text, f"-I{tmp_path}/own").notice == ""


def test_without_clang_they_are_refused(tmp_path):
    write(tmp_path / "k.cu", "#include <cub/cub.cuh>")
    result = support.uncuda("nvcc", "-c", "k.cu", cwd=tmp_path, UNCUDA_CLANG="none")
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert result.stderr.startswith(
        "k.cu:1: error: CUB cannot run on the virtual GPU without clang"
    )


@needs_clang
def test_cccl_3_serves_too(tmp_path):
    # There, the rest of NVIDIA's headers lie around it.
    wheels = support.ROOT / ".venv/vendor"
    if not (wheels / "nvidia/cu13/include/cccl").is_dir():
        pytest.skip("needs the wheels that `make test` installs")
    script = f"""
        import sys
        from uncuda._build import cccl
        from uncuda._cuda_source.driver import main
        cccl.folder = lambda: "{wheels}/nvidia/cu13/include/cccl"
        sys.exit(main(["{support.ROOT}/tests/kernels/programs/cub.cu"]))
        """
    support.succeeded(support.python(script, cwd=tmp_path))
    assert support.succeeded(support.execute(tmp_path / "a.out")).endswith("expectations hold")


@needs_clang
def test_a_shared_variable_may_have_a_constructor(tmp_path):
    write(
        tmp_path / "k.cu",
        """
        template <typename A, typename B> struct Pair { __device__ Pair() : a(1) {} A a; B b = 2; };
        __shared__ Pair<int, int> outer;
        template <typename T> __global__ void k() {
          static __shared__ Pair<T, char> one, some[2][(3 > 2) + 1];
          extern __shared__ int dynamic[];
          const auto sum = [=] { return one.a + some[1][1].a + outer.a + dynamic[0]; };
          if (threadIdx.x == 1) one.a = 1000, some[1][1].a = 200, outer.a = 30, dynamic[0] = 4;
          __syncthreads();
          if (threadIdx.x == 0) printf("%d %d", sum(), int(sizeof some));
        }
        int main() { k<int><<<1, 2, 4>>>(); cudaDeviceSynchronize(); }
        """,
    )
    built = support.uncuda("nvcc", "k.cu", cwd=tmp_path)
    assert built.returncode == 0 and built.stderr == ""
    assert support.succeeded(support.execute(tmp_path / "a.out")) == "1234 32"


@needs_clang
def test_what_nvcc_lets_pass_is_mended_for_clang(tmp_path):
    text = """
        struct Lens { static constexpr int kScale = 4; };
        __device__ float inverse(const Lens& lens) {
          constexpr float result = 1.f / lens.kScale;
          return result;
        }
        struct Plain { __device__ Plain() { } __host__ Plain(int) {} int x; };
        template <typename T> struct Camera { Camera(T x) { Plain plain; plain.x = x; } };
        Camera<int> camera(1);
        #include <array>
        template <int N> __host__ __device__ int second() { return std::array{1, N}[1]; }
        __global__ void guided(int* out) { *out = second<2>(); }
        """
    assert build(tmp_path, text).notice == ""


@pytest.mark.parametrize(("release", "standard"), [("2.13.0", "c++17"), ("2.14.1+cu130", "c++20")])
def test_an_extension_gets_the_standard_that_torch_needs(release, standard, monkeypatch):
    import torch

    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(release))
    plan = {
        "cflags": ["-std=c++17"],
        "cuda_cflags": ["--std", "c++17"],
        "sources": ["a.cu", "b.cpp"],
    }
    sources = cpp_extension._sources({**plan, "post_cflags": [], "cuda_post_cflags": []}, True)
    assert [source.flags for source in sources] == [[f"-std={standard}"]] * 2
