"""Make, CMake and scripts find uncuda's nvcc under `uncuda run`, and what they build runs."""

import importlib.util
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import support
from support import execute, succeeded, write
from uncuda._cuda_source import arguments
from uncuda._cuda_source.options import OPTIONS

SOURCES = {
    "factor.h": "#define FACTOR 3\n",
    "scale.cu": """\
        #include "factor.h"
        __device__ int scaled(int value) { return FACTOR * value; }
        """,
    "fill.cu": """\
        __device__ int scaled(int value);
        __global__ void fill_kernel(int* to) { to[threadIdx.x] = scaled(threadIdx.x); }
        void fill(int* to) { fill_kernel<<<1, 8>>>(to); }
        """,
    "main.cpp": """\
        #include <cuda_runtime.h>
        #include <cstdio>
        void fill(int* to);
        int main() {
          int* values = nullptr;
          cudaMallocManaged(&values, 8 * sizeof(int));
          fill(values);
          const int error = cudaDeviceSynchronize();
          std::printf("%d %d\\n", values[7], error);
        }
        """,
}


@pytest.fixture
def project(tmp_path):
    for name, text in SOURCES.items():
        write(tmp_path / name, text)
    return tmp_path


def run(folder, *command, **variables):
    return support.uncuda("run", "--backend", "sim", *command, cwd=folder, **variables)


def needs(*programs):
    missing = [name for name in programs if shutil.which(name) is None]
    return pytest.mark.skipif(bool(missing), reason=f"needs {missing}")


@needs("make")
def test_a_makefile_compiles_with_nvcc_and_links_with_the_host_compiler(project):
    rules = """\
        CUDA_PATH ?= /usr/local/cuda
        program: main.o linked.o libkernels.a
        > c++ $^ -L$(CUDA_PATH)/lib64 -lcudart -lcublas -lcurand -o $@
        main.o: main.cpp
        > c++ -I/nowhere/cuda/include -c $<
        %.o: %.cu
        > $(CUDA_HOME)/bin/nvcc -arch=native -MMD -MP -dc $< -o $@
        libkernels.a: scale.o fill.o
        > nvcc -lib $^ -o $@
        linked.o: libkernels.a
        > nvcc -dlink $^ -o $@
        -include scale.d
        """
    write(project / "Makefile", rules.replace("> ", "\t"))
    succeeded(run(project, "make", CUDA_PATH="/a/real/toolkit", CXX="nvcc"))
    assert succeeded(execute(project / "program")) == "21 0"
    later = (project / "program").stat().st_mtime + 10
    os.utime(project / "factor.h", (later, later))
    planned = run(project, "make", "-n").stdout
    assert "-dc scale.cu" in planned and "-dc fill.cu" not in planned


@needs("cmake", "ninja")
def test_cmake_has_the_language_and_finds_the_toolkit(project):
    lists = """\
        cmake_minimum_required(VERSION 3.24)
        project(example CUDA CXX)
        find_package(CUDAToolkit 12.8 REQUIRED)
        message(STATUS "${CMAKE_CUDA_COMPILER_VERSION} for ${CMAKE_CUDA_ARCHITECTURES_NATIVE}")
        add_library(kernels SHARED scale.cu fill.cu)
        set_target_properties(kernels PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
        target_compile_options(kernels PRIVATE -Wall -fno-strict-overflow)
        add_executable(program main.cpp)
        target_link_libraries(program kernels CUDA::cudart CUDA::cublas CUDA::curand)
        """
    write(project / "CMakeLists.txt", lists)
    configure = ("cmake", "-G", "Ninja", "-B", "build", "-DCMAKE_CUDA_ARCHITECTURES=native")
    assert "12.8.0 for 90" in succeeded(run(project, "--gpu", "h100", *configure))
    # The folder remembers the compiler, so this needs no `uncuda run`.
    succeeded(execute("cmake", "--build", project / "build"))
    assert succeeded(execute(project / "build/program")) == "21 0"


def test_cmakes_commands_for_a_torch_extension_translate_and_connect_it(tmp_path):
    device = """\
        #include <c10/core/Device.h>
        extern "C" int NAME() { return c10::Device(c10::kCUDA).is_privateuseone(); }
        """
    for name in ("host.cpp", "kernels.cu"):
        write(tmp_path / name, device.replace("NAME", name.partition(".")[0]))
    torch = Path(importlib.util.find_spec("torch").origin).parent
    flags = f"-isystem {torch}/include -std=c++20"
    script = f"""\
        set -e
        $CMAKE_CXX_COMPILER_LAUNCHER env c++ {flags} -fPIC -o host.o -c host.cpp
        $CUDACXX -forward-unknown-to-host-compiler {flags} -x cu -c kernels.cu -o kernels.o
        c++ -shared host.o kernels.o -lcudart_static {torch}/lib/libc10.so -o module.so
        """
    succeeded(run(tmp_path, "sh", "-c", script, CMAKE_CXX_COMPILER_LAUNCHER=""))
    load = f"""\
        import ctypes
        ctypes.CDLL("{torch}/lib/libc10.so")
        module = ctypes.CDLL("./module.so")
        print(module.host(), module.kernels())
        """
    result = support.python(load, cwd=tmp_path)
    assert succeeded(result) == "1 1"
    assert "was built for the virtual GPU, which is not active" in result.stderr


def test_nvcc_preprocesses_lists_and_runs(project):
    write(project / "status.c", "int main(int count, char** words) { return count + *words[1]; }")
    write(project / "random.py", "raise SystemExit('nvcc imported a file of the project')")
    script = """\
        nvcc -MM scale.cu -odir objects
        nvcc -E scale.cu | tail -1
        nvcc --list-gpu-arch | grep 80
        __nvcc_device_query
        nvcc -run status.c -run-args A,B; echo $?
        """
    lines = succeeded(run(project, "sh", "-c", script)).replace("\\\n", "").splitlines()
    assert lines[0].split() == ["objects/scale.o", ":", "scale.cu", "factor.h"]
    assert "return 3 * value" in lines[1]
    assert lines[2:] == ["compute_80", "80", "68"]


def test_other_back_ends_keep_the_machines_toolkit(tmp_path):
    show = ("sh", "-c", "echo $CUDA_HOME $CUDAToolkit_ROOT")
    real = {"CUDA_HOME": "/real", "CUDAToolkit_ROOT": "/real"}
    assert succeeded(support.uncuda("run", "--backend", "cpu", *show, **real)) == "/real /real"
    home, root = succeeded(run(tmp_path, *show, **real)).split()
    assert home == root != "/real"


def test_unknown_options_go_where_nvcc_is_told_to_send_them():
    parsed = arguments.parse(["-march=native", "-Wl,-z,now", "--forward-unknown-to-host-compiler"])
    assert parsed.host_flags == ["-march=native"] and "-Wl,-z,now" in parsed.link_flags
    # As CMake's FindCUDA writes it.
    assert arguments.parse(["-Xcompiler", ',"-fPIC","-O2"']).host_flags == ["-fPIC", "-O2"]


def test_every_option_of_the_real_nvcc_is_in_the_table():
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if nvcc is None:
        pytest.skip("needs nvcc")
    text = subprocess.run([nvcc, "--help"], capture_output=True, text=True, check=True).stdout
    listed = re.findall(r"^(--\S+) +(.*?) *\((-\S+)\) *$", text, re.MULTILINE)
    assert len(listed) > 100
    theirs = {long: (short, bool(value)) for long, value, short in listed}
    # The help does not show that these take a value.
    theirs |= {"--dependency-output": ("-MF", True), "--qpp-config": ("-qpp-config", True)}
    assert {long: OPTIONS[long][:2] for long in theirs if long in OPTIONS} == theirs


def test_a_macros_value_may_have_an_escaped_comma(tmp_path):
    write(tmp_path / "k.cu", "int sizes[] = {SIZES}; static_assert(sizeof sizes == 12);")
    succeeded(support.uncuda("nvcc", r"-DSIZES=1\,3\,4", "-c", "k.cu", cwd=tmp_path))
