"""What Windows lacks is refused in one line, which names WSL."""

import pytest

from support import python, run, uncuda, write

FLAGS = ["--backend sim", "--gpus 2", "--gpu t4", "--gpu-memory 1GiB", "--no-compute"]
FLAGS += ["--no-compute --ranks 8", "--past-oom", "--strict", "--sanitize"]
COMMANDS = [f"run {flags} -c print(1)" for flags in FLAGS]
COMMANDS += ["build", "nvcc saxpy.cu", "bench", "verify --device sim"]


@pytest.mark.parametrize("command", COMMANDS)
def test_commands(command):
    result = uncuda(*command.split())
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "") and "WSL" in line


@pytest.mark.parametrize("module", ["uncuda.tasks", "task_interface", "_task_interface"])
def test_tasks(module):
    last = python(f"import {module}").stderr.splitlines()[-1]
    assert last.startswith("ImportError: uncuda.tasks") and "WSL" in last


def test_calls_of_a_program(tmp_path):
    """Triton has no wheel for Windows, so this has only its class of kernels."""
    write(tmp_path / "triton" / "__init__.py", "from .runtime.jit import JITFunction")
    write(tmp_path / "triton" / "runtime" / "jit.py", "class JITFunction:\n  def run(self): pass")
    source = """
        import torch, uncuda
        from torch.utils.cpp_extension import load_inline
        import cupy, triton

        for call in (
            lambda: uncuda.activate(gpu="t4"),
            lambda: load_inline("k", "", cuda_sources="__global__ void k();", build_directory="."),
            lambda: triton.JITFunction().run(),
            lambda: cupy.RawKernel('extern "C" __global__ void k() {}', "k")((1,), (1,), ()),
        ):
            try:
                call()
            except uncuda.UncudaError as error:
                print(error)
    """
    result = run(source, cwd=tmp_path)
    assert ["WSL" in line for line in result.stdout.splitlines()] == [True] * 4, result
