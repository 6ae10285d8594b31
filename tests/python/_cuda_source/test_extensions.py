"""The stand-in for nvcc, and torch's CUDA extensions on the virtual GPU."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import torch

import support
import uncuda
from support import execute, succeeded, write
from uncuda._build import compilers
from uncuda._cuda_source import arguments, extension, toolkit
from uncuda._cuda_source.source import Source
from uncuda.exceptions import UnsupportedError, ValidationError

SOURCES = Path(__file__).parent / "extension_sources"
PROGRAM = """\
    #include <cstdio>
    #include "the factor.h"
    __global__ void scale(int* x) { x[threadIdx.x] = threadIdx.x * FACTOR + OFFSET; }
    int main() {
      int* x;
      cudaMallocManaged(&x, 16);
      scale<<<1, 4>>>(x);
      cudaDeviceSynchronize();
      printf("%d", x[3]);
      if (getenv("SHOW_CARD")) {
        cudaDeviceProp card;
        cudaGetDeviceProperties(&card, 0);
        int most;
        cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
        cudaFuncSetAttribute(scale, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
        scale<<<1, 4, most>>>(x);
        printf("|%s|%zu|%d|%d|%d|%d|%d", card.name, card.totalGlobalMem >> 20, card.major,
               card.multiProcessorCount, card.pciBusID, most >> 10, cudaGetLastError());
      }
    }
    """


def nvcc(*words, **options):
    return support.uncuda("nvcc", *words, **options)


def test_a_program_is_built_with_nvccs_flags(tmp_path):
    source = write(tmp_path / "main.cu", PROGRAM)
    write(tmp_path / "the factor.h", "#define FACTOR 5")
    before = source.read_bytes()
    flags = "-O2 -gencode arch=compute_80,code=sm_80 --use_fast_math -Xptxas=-v -std=c++14 -MD"
    succeeded(nvcc(*flags.split(), "-DOFFSET=2", "-c", "main.cu", cwd=tmp_path))
    succeeded(nvcc("main.o", "-lcudart", "-lcublas", "-o", "main", cwd=tmp_path))
    assert succeeded(execute(tmp_path / "main")) == "17"
    flags = ("run", "--gpu", "h100", "--gpus", "3", tmp_path / "main")
    shown = succeeded(support.uncuda(*flags, SHOW_CARD=1, CUDA_VISIBLE_DEVICES=2))
    assert shown == "17|NVIDIA H100 80GB (virtual)|81559|9|132|3|227|0"
    rule = (tmp_path / "main.d").read_text()
    assert rule.startswith("main.o : main.cu")
    assert r"the\ factor.h" in rule
    assert source.read_bytes() == before


@pytest.mark.parametrize(
    ("words", "flags", "others"),
    [
        (["--compiler-options", "'-fPIC'", "-O3"], "", {"host_flags": ["-fPIC", "-O3"]}),
        (["-Xcompiler=-O0,-Wall", "-Werror", "all-warnings"], "", {"host_flags": ["-O0"]}),
        (["--fmad=false", "-t4", "--threads", "2", "-arch=native"], "", {"fuses": False}),
        (["-DA=1,B", "-DF(a,b)=a", "-Ix,y"], "-D A=1 -D B -D F(a,b)=a -I x -I y", {}),
        (["--std", "c++20", "-U__CUDA_NO_HALF__"], "-std=c++20 -U __CUDA_NO_HALF__", {}),
        (["--default-stream=per-thread"], "-D CUDA_API_PER_THREAD_DEFAULT_STREAM=1", {}),
        (["-dc"], "", {"is_relocatable": True}),
        (["--relocatable-device-code", "true"], "", {"is_relocatable": True}),
    ],
)
def test_flags_are_translated_or_dropped(words, flags, others):
    source = arguments.parse(words).source("k.cu", is_cuda=True)
    assert source == Source("k.cu", flags.split(), is_cuda=True, **others)


@pytest.mark.parametrize("flag", ["-ptx", "--cubin", "--made-up=1", "-o"])
def test_other_flags_are_errors_that_name_them(flag):
    with pytest.raises(ValidationError, match=flag):
        arguments.parse([flag])
    result = nvcc(flag)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("#include <cutlass/cutlass.h>", "ék.cu:2: error: CUTLASS cannot run"),
        ("__global__ void f() { __syncthreads(); absent(); }", "ék.cu:2:"),
        ("__global__ void f() { cudaDeviceSynchronize(); }", "ék.cu:2: error: cudaDeviceSync"),
        ("__global__ void f() { cg::this_cluster(); }", "ék.cu:2: error: this_cluster cannot"),
        ("#include <absent.h>", "ék.cu:2:"),
        ("#include <theirs.h>", "NVIDIA's header toolkit/theirs.h"),
    ],
)
def test_errors_name_the_users_file_and_line(tmp_path, line, message):
    write(tmp_path / "ék.cu", f"// A kernel.\n{line}\n")
    for header in ("cuda_runtime.h", "cuda_runtime_api.h", "theirs.h"):
        write(tmp_path / "toolkit" / header, "// Copyright NVIDIA\n#error the real toolkit")
    result = nvcc("-Itoolkit", "-c", "ék.cu", cwd=tmp_path)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert "the real toolkit" not in result.stderr


def test_only_what_has_changed_is_built_again(tmp_path, monkeypatch, capsys):
    header = write(tmp_path / "a.h", "int a();")
    source = write(tmp_path / "a.cpp", '#include "a.h"')

    def compiles():
        sources = [Source(str(source), [], is_translated=False)]
        extension.Builder(str(tmp_path), verbose=True).compile(sources)
        return "compiling" in capsys.readouterr().err

    assert [compiles(), compiles()] == [True, False]
    assert not extension.mentions_cuda([str(source)], [])
    header.write_text("bool is_cuda();")
    assert extension.mentions_cuda([str(source)], [])
    assert [compiles(), compiles()] == [True, False]
    shutil.rmtree(tmp_path / "uncuda-objects")
    assert [compiles(), compiles()] == [True, False]
    (built,) = (tmp_path / "uncuda-objects").iterdir()
    built.write_bytes(b"")
    assert not compiles() and built.stat().st_size > 0
    monkeypatch.setenv("CXX", " ".join([*compilers.find(), "-fwrapv"]))
    assert compiles()


def test_load_inline_means_the_virtual_gpu(tmp_path):
    """Also without ninja, and where nvcc has been."""
    left = [write(tmp_path / name, "nvcc's") for name in ("cuda.cuda.o", "main.o", "inline.so")]
    ninja = write(tmp_path / "bin" / "ninja", "#!/bin/sh\nexit 127")
    ninja.chmod(0o755)
    command = ("run", "--gpus", 2, "--gpu-memory", "256MiB", SOURCES / "inline.py", tmp_path)
    path = f"{ninja.parent}{os.pathsep}{os.environ['PATH']}"
    first = support.uncuda(*command, PATH=path)
    assert succeeded(first) == "passed"
    assert "compiling" in first.stderr
    assert "never checked" in first.stderr and "will be slow" not in first.stderr
    assert left[0].read_text() == "nvcc's"
    assert left[2].stat().st_mtime < left[0].stat().st_mtime
    again = support.uncuda(*command)
    assert succeeded(again) == "passed"
    assert "uncuda: compiling" not in again.stderr


def test_paths_may_have_spaces_and_quotes(tmp_path):
    cache, build, headers = (tmp_path / f"O'Hara's $ {name}" for name in ("cache", "b", "h"))
    cache.mkdir(mode=0o700)
    for library in map(Path, succeeded(support.uncuda("build")).splitlines()):
        for path in (library, library.with_suffix(".json")):
            shutil.copy(path, cache)
    write(headers / "factor.h", "#define FACTOR 5")
    source = write(
        headers / "k.cu", "#include <factor.h>\n__global__ void k(int* x) { *x = FACTOR; }"
    )
    program = f"""
        import os
        from torch.utils.cpp_extension import load
        os.mkdir(build := {str(build)!r})
        options = dict(extra_include_paths=[{str(headers)!r}], build_directory=build)
        print(load("k", [{str(source)!r}], is_python_module=False, **options))
        """
    result = support.run(program, UNCUDA_CACHE_DIR=cache)
    assert succeeded(result) == str(build / "k.so") and "compiling" not in result.stderr


def test_a_damaged_toolkit_is_mended(tmp_path, monkeypatch):
    monkeypatch.setenv("UNCUDA_CACHE_DIR", str(tmp_path / "my cache"))
    home = toolkit.home()
    (home / "bin/nvcc").write_text("")
    shutil.rmtree(home / "include")
    (home / "include").symlink_to(tmp_path)
    assert toolkit.home() == home and (home / "include/cuda_runtime.h").exists()
    assert "release 12.8" in succeeded(execute(home / "bin/nvcc", "--version"))


def test_the_older_spelling_still_works():
    result = execute(sys.executable, "-m", "uncuda._cuda_source", "-V", UNCUDA_AUTO_ACTIVATE=1)
    assert (succeeded(result), result.stderr) == (succeeded(nvcc("-V")), "")


def test_a_package_is_installed_with_its_operators(tmp_path):
    project, site = tmp_path / "project", tmp_path / "site"
    write(project / "twice.cu", (SOURCES / "twice.cu").read_text())
    setup = """\
        import subprocess
        from setuptools import setup
        from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CUDAExtension

        assert b"release 12" in subprocess.check_output([CUDA_HOME + "/bin/nvcc", "-V"])
        module = CUDAExtension("twice", ["twice.cu"], libraries=["cuda"])
        command = BuildExtension.with_options(use_ninja=False, no_python_abi_suffix=True)
        setup(name="twice", ext_modules=[module], cmdclass={"build_ext": command})
        """
    write(project / "setup.py", setup)
    command = ("run", "--backend", "sim", "setup.py", "install_lib", "--install-dir", site)
    succeeded(support.uncuda(*command, cwd=project))
    (built,) = project.glob("build/lib*/twice.so")
    assert built.stat().st_mtime < (project / "twice.cu").stat().st_mtime

    load = f"import torch; torch.ops.load_library({str(site / 'twice.so')!r})\n"
    use = """
        x, graph = torch.ones(3, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = torch.ops.twice.of(x)
        x += 1
        graph.replay()
        checks = "test_autograd_registration"
        torch.library.opcheck(torch.ops.twice.of.default, (x.requires_grad_(),), test_utils=checks)
        print(y.tolist())
        """
    result = support.run(f"        {load}{use}", "--backend", "sim")
    assert succeeded(result) == "[4.0, 4.0, 4.0]"
    assert "not active" not in result.stderr
    assert "uncuda run --backend sim" in support.python(load).stderr


def test_other_back_ends_say_what_is_possible(tmp_path):
    from torch.utils import cpp_extension

    home = cpp_extension.CUDA_HOME
    with uncuda.activate("cpu", quiet=True):
        with pytest.raises(UnsupportedError, match="--backend sim"):
            cpp_extension.load_inline("a", "", "__global__ void f() {}", build_directory=tmp_path)
        with pytest.raises(UnsupportedError, match="--backend sim"):
            cpp_extension.CUDAExtension("a", ["a.cu"])
    with uncuda.activate("sim", quiet=True):
        assert torch.cuda.is_available()
        assert Path(cpp_extension.CUDA_HOME, "include", "cuda_runtime.h").exists()
    assert home == cpp_extension.CUDA_HOME


def test_check_gives_the_builds_verdicts(tmp_path):
    write(tmp_path / "good.cu", "__global__ void f() {}")
    write(tmp_path / "bad.cuh", "#pragma once\n\n#include <cudnn.h>\n")
    inline = '''\
        from torch.utils.cpp_extension import load_inline
        source = """
        __global__ void f() {
          asm("exit;");
        }"""
        load_inline("a", "", source)
        '''
    write(tmp_path / "inline.py", inline)

    def verdicts(name, backend):
        result = support.uncuda("check", "--json", "--backend", backend, name, cwd=tmp_path)
        return [
            (each["line"], each["status"]) for each in json.loads(result.stdout)["dependencies"]
        ]

    assert verdicts("good.cu", "sim") == [(1, "needs_wrapper")]
    assert verdicts("good.cu", "cpu") == [(1, "unsupported")]
    assert verdicts("bad.cuh", "sim") == [(3, "unsupported")]
    assert verdicts("inline.py", "sim") == [(4, "unsupported"), (6, "needs_wrapper")]


def test_torch_does_not_tell_the_program_that_cuda_is_missing(sim, monkeypatch, tmp_path):
    from torch.utils import cpp_extension

    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    said = []
    monkeypatch.setattr(cpp_extension.logger, "callHandlers", said.append)
    assert cpp_extension._find_cuda_home() == str(tmp_path) and not said
