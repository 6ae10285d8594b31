"""Finding clang, what each side of a source is given, and the way out when clang will not do."""

import ctypes
import os

import pytest

import support
from support import execute, succeeded, write
from uncuda._build import clang
from uncuda._cuda_source import compiler, extension, precompiled, with_clang
from uncuda._cuda_source.source import Source

SIDES = """\
    __host__ __device__ int architecture() {
    #ifdef __CUDA_ARCH__
      return __CUDA_ARCH__;
    #else
      return 0;
    #endif
    }
    template <int> __device__ int seven();
    template <int> static __device__ int seven() { return 7; }
    struct Box { int value = 7; };
    __global__ void k(int* out, float a, long n) {
      Box* box = new Box;
      // nvcc accepts these, and clang by itself does not.
      int narrowed[] = {n};
    #define TWICE 2
    #pragma unroll TWICE
      __device__ __shared__ int unused;
      memcpy(out + 1, &box->value, 4);
      out[0] = architecture() + seven<0>() - 7;
      out[2] = std::abs(-n) + narrowed[0];
      out[3] = char(n + 250) < 0;
      // The product's last bit survives only if it is fused with the sum.
      out[4] = a * a - (1 + 0x1p-11f) != 0;
      printf("%s ", "__global__");
      delete box;
    }
    int launch(int* out) { k<<<1, 1>>>(out, 1 + 0x1p-12f, 3); }
    int main() {
      int* out;
      cudaMallocManaged(&out, 20);
      launch(out);
      cudaDeviceSynchronize();
      printf("%d %d %d %d %d %d", architecture(), out[0], out[1], out[2], out[3], out[4]);
    #ifdef __OPTIMIZE__
      printf(" optimised");
    #endif
    }
    """
# Only in CUDA mode is it an error for a kernel to call `seven`.
HOST_CALL = """\
    int seven() { return 7; }
    __global__ void k() { __syncthreads(); printf("%d", seven()); }
    int main() { k<<<1, 1>>>(); cudaDeviceSynchronize(); }
    """


def build_and_run(folder, source, *flags, **variables):
    """What the compiler said, and what the program printed."""
    write(folder / "k.cu", source)
    built = support.uncuda("nvcc", "k.cu", *flags, cwd=folder, **variables)
    succeeded(built)
    return built.stderr, succeeded(execute(folder / "a.out", **variables))


def test_each_side_gets_its_own_macros_and_flags(tmp_path):
    said, printed = build_and_run(tmp_path, SIDES, "-fmad=false")
    assert printed == "__global__ 0 800 7 6 1 0"
    assert said.count("warning:") == 1 and "k.cu:27:" in said and "slow" not in said

    flags = ("-O2", "-fmad=false", "-v", "-keep", "-Xcompiler", "-fno-tree-vrp,-fipa-pta,-Werror")
    command = ("run", "--gpu", "h100", support.UNCUDA, "nvcc", "k.cu", *flags)
    built = support.uncuda(*command, cwd=tmp_path)
    assert "clang lacks -fipa-pta" in built.stderr
    assert succeeded(execute(tmp_path / "a.out")) == "__global__ 0 900 7 6 1 0 optimised"
    assert {path.name for path in tmp_path.glob("*.bc")} == {
        f"k.{name}.bc" for name in ("host", "device", "lowered")
    }


@pytest.mark.parametrize(
    ("named", "reason"), [("", "until clang accepts k.cu: k.cu:2:"), ("none", "install clang")]
)
def test_the_safe_way_is_announced_in_one_line(tmp_path, named, reason):
    said, printed = build_and_run(tmp_path, HOST_CALL, UNCUDA_CLANG=named)
    assert printed == "7"
    assert reason in said and said.count("\n") == 1


def test_a_cached_object_is_announced_too(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("UNCUDA_CLANG", "none")
    empty = Source(str(write(tmp_path / "empty.cpp", "")), [], is_cuda=False)
    monkeypatch.setattr(extension, "_connection", lambda source: empty)
    source = Source(str(write(tmp_path / "k.cu", HOST_CALL)), [], is_cuda=True)
    for compiles in (True, False):
        compiler.tell_once.cache_clear()
        extension.Builder(str(tmp_path), verbose=True).compile([source])
        said = capsys.readouterr().err
        assert ("compiling" in said) == compiles and "install clang" in said


@pytest.mark.parametrize("flags", [(), ("-Xcompiler", "--coverage")])
def test_an_error_is_shown_once(tmp_path, flags):
    write(tmp_path / "k.cu", "__global__ void k() { absent(); }")
    result = support.uncuda("nvcc", "-c", "k.cu", *flags, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("error:")) == (1, 1)
    assert "absent" in result.stderr


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("exit 1", "does not run as clang"),
        ("echo clang version 15.0.6", "is release 15"),
        ("echo Apple clang version 17.0.0", "came without libLLVM"),
    ],
)
def test_an_unusable_clang_is_passed_over(tmp_path, monkeypatch, script, reason):
    real = clang.search()
    unusable = write(tmp_path / "bin" / f"clang-{clang.TESTED}", f"#!/bin/sh\n{script}")
    unusable.chmod(0o755)
    (tmp_path / "bin/clang-23").symlink_to(real.program)
    monkeypatch.setenv("PATH", f"{unusable.parent}{os.pathsep}{os.environ['PATH']}")
    assert clang.search().library == real.library
    monkeypatch.setenv("UNCUDA_CLANG", str(unusable))
    assert reason in clang.search()


@pytest.mark.parametrize(("step", "threads"), [((), "3"), (("-c",), "1")])
def test_openmp_in_host_code(tmp_path, step, threads):
    source = """\
        #include <omp.h>
        __global__ void k() {}
        int main() {
          k<<<1, 1>>>();
        #pragma omp parallel num_threads(3)
          if (omp_get_thread_num() == 0) printf("%d", omp_get_num_threads());
        }
        """
    write(tmp_path / "k.cu", source)
    built = support.uncuda("nvcc", "-Xcompiler", "-fopenmp", *step, "k.cu", cwd=tmp_path)
    assert ("runs on one thread" in built.stderr) == bool(step) and "slow" not in built.stderr
    if step:
        succeeded(support.uncuda("nvcc", "k.o", "-lgomp", cwd=tmp_path))
    assert succeeded(execute(tmp_path / "a.out")) == threads


def test_openmps_flag_alone_gives_no_notice(tmp_path):
    write(tmp_path / "k.cu", "#include <algorithm>\n__global__ void k() {}")
    built = support.uncuda("nvcc", "-Xcompiler", "-fopenmp", "-c", "k.cu", cwd=tmp_path)
    assert (built.returncode, built.stderr) == (0, "")


def test_library_headers_are_precompiled_whatever_follows_them(tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    monkeypatch.setenv("UNCUDA_CACHE_DIR", str(cache))
    monkeypatch.setattr(precompiled, "_LEAST_BYTES", 0)
    library = write(tmp_path / "library" / "theirs.h", "constexpr int kTheirs = 10;")

    def build(name, body, *flags):
        folder = tmp_path / name
        write(folder / "own é.h", f"// {name}\n#include <theirs.h>\n\n{body}")
        kernel = '__global__ void k(int* x) { *x = own(); }\nextern "C" int run() {'
        kernel += "static int x; k<<<1, 1>>>(&x); return x; }"
        path = write(folder / f"{name}.cu", f'#include "own é.h"\n{kernel}')
        source = Source(str(path), ["-std=c++20", f"-isystem{library.parent}", *flags], True)
        built = str(folder / "k.o")
        setting = with_clang.Setting(precompiles=True)
        compiled = with_clang.compile_cuda(clang.search(), source, built, setting)
        assert str(folder / "own é.h") in compiled.dependencies
        compiler.run([*compiler.with_engine([built, "-shared"]), "-o", f"{built}.so"])
        return ctypes.CDLL(f"{built}.so").run()

    def headers():
        return {path: path.stat().st_mtime_ns for path in cache.glob("*.pch")}

    assert build("a", "__device__ int own() { return kTheirs + 1; }") == 11
    first = headers()
    assert build("b", "\n\n__device__ int own() { return kTheirs + N; }", "-DN=2") == 12
    with pytest.raises(compiler.BuildError, match=r"c\.cu:1:\n.*own é\.h:4:.*absent"):
        build("c", "__device__ int own() { return absent; }")
    assert headers() == first and len(first) == 4
    library.write_text("constexpr int kTheirs = 20;")
    assert build("d", "__device__ int own() { return kTheirs; }") == 20


INSTANCES = """\
    #include <array>
    __device__ int launches;
    template <int N> __global__ void __launch_bounds__(64) k(int* out) {
      __shared__ int fixed[32];
      extern __shared__ int dynamic[];
      const std::array<int, 2> factors{N, 100};
      fixed[threadIdx.x] = factors.at(*out) * threadIdx.x;
      dynamic[threadIdx.x] = threadIdx.x;
      __syncthreads();
      if (threadIdx.x == 0) out[1] = fixed[31] + dynamic[1];
      if constexpr (N == 3) atomicAdd(&launches, 1);
    }
    template <int... N> void launch(int* out, int n) {
      ((n == N ? k<N><<<1, 32, 128>>>(out) : void()), ...);
    }
    int main() {
      int *out, count;
      cudaMallocManaged(&out, 8);
      *out = 0;
      for (int n : {2, 3, 2}) {
        launch<0, 1, 2, 3, 4, 5, 6, 7>(out, n);
        if (cudaGetLastError() != cudaSuccess) return 3;
        cudaDeviceSynchronize();
        printf("%d ", out[1]);
      }
      cudaMemcpyFromSymbol(&count, launches, 4);
      printf("%d", count);
      *out = 2;
      launch<2>(out, 2);
      return cudaDeviceSynchronize() != cudaErrorLaunchFailure;
    }
    """


def test_one_of_many_instances_is_compiled_at_its_first_launch(tmp_path):
    cache = tmp_path / "cache"
    # It must not be taken for Python's module.
    write(tmp_path / "hashlib.py", "raise SystemExit(1)")
    write(tmp_path / "k.cu", INSTANCES)
    assert "slow" not in support.uncuda("nvcc", "k.cu", cwd=tmp_path).stderr
    made = []
    for _ in range(2):
        result = execute("./a.out", cwd=tmp_path, UNCUDA_CACHE_DIR=cache)
        assert succeeded(result) == "63 94 63 32"
        assert "k<2>" in result.stderr and "index out of range" in result.stderr
        # The instance that uses a variable of the file was compiled with it.
        (library,) = cache.glob("kernel-*.so")
        made.append(library.stat().st_mtime_ns)
    assert made[0] == made[1]

    result = execute("./a.out", cwd=tmp_path, UNCUDA_CACHE_DIR=tmp_path / "k.cu")
    assert result.returncode == 3
    assert "could not be compiled for its first launch" in result.stderr
    assert "Traceback" not in result.stderr
