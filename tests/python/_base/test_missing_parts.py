"""A compiled part that was not built, or does not load, leaves the rest working."""

import sys

import pytest

from support import execute, run, succeeded, uncuda, write
from uncuda._base.missing_parts import MODULES


@pytest.fixture
def without_parts(tmp_path):
    hide = f"import sys\nsys.modules.update(dict.fromkeys('uncuda.' + m for m in {list(MODULES)}))"
    return {"PYTHONPATH": write(tmp_path / "site/sitecustomize.py", hide).parent}


def test_programs_run_on_the_virtual_gpu(without_parts):
    program = """
        import torch, torch.utils.cpp_extension, triton
        print(torch.ones(3, device="cuda").sum().item(), torch.cuda.get_device_name())
    """
    assert succeeded(run(program, **without_parts)) == "3.0 uncuda virtual GPU"


def test_python_is_checked(without_parts, tmp_path):
    program = write(tmp_path / "train.py", "import torch\ntorch.ones(1).cuda()\n")
    assert succeeded(uncuda("check", "--backend", "sim", program, **without_parts))


@pytest.mark.parametrize(
    ("words", "part"),
    [
        (["doctor"], "doctor"),
        (["error", "700"], "doctor"),
        (["nvcc", "-c", "empty.cu"], "translator of kernels"),
    ],
)
def test_a_command_names_the_part_that_it_needs(without_parts, tmp_path, words, part):
    write(tmp_path / "empty.cu", "")
    result = uncuda(*words, cwd=tmp_path, **without_parts)
    assert result.returncode != 0 and "Traceback" not in result.stderr
    assert f"uncuda's {part} was not built, or does not load" in result.stderr


@pytest.mark.parametrize("module", ["uncuda.tasks", "task_interface", "_task_interface"])
def test_an_import_names_the_part_that_it_needs(without_parts, module):
    result = execute(sys.executable, "-c", f"import {module}", **without_parts)
    last = result.stderr.splitlines()[-1]
    assert last.startswith("ImportError: uncuda's task runtime was not built, or does not load")


def test_a_target_that_does_not_compile_is_left_out(tmp_path, request):
    write(tmp_path / "good.cpp", "int main() {}")
    write(tmp_path / "bad.cpp", "#error")
    project = f"""
        cmake_minimum_required(VERSION 3.21)
        project(parts LANGUAGES CXX)
        include([[{request.config.rootpath}/cmake/platforms.cmake]])
        foreach(part bad good)
          add_executable(${{part}} ${{part}}.cpp)
          uncuda_install_part(${{part}} DESTINATION .)
        endforeach()
    """
    write(tmp_path / "CMakeLists.txt", project)
    succeeded(execute("cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=Release", cwd=tmp_path))
    result = execute("cmake", "--install", "build", "--prefix", "installed", cwd=tmp_path)
    succeeded(result)
    assert "bad did not build" in result.stderr
    assert [path.name for path in (tmp_path / "installed").iterdir()] == ["good"]
