"""What inline PTX refuses. tests/kernels/programs has what it runs."""

import pytest

from support import execute, succeeded, uncuda, write

UNKNOWN = 'asm volatile("wgmma.fence.sync.aligned;");'
MESSAGE = "inline PTX wgmma.fence.sync.aligned cannot run on the virtual GPU; use "


@pytest.mark.parametrize("variables", [{}, {"UNCUDA_CLANG": "none"}])
def test_an_unknown_instruction_is_refused_with_its_line(tmp_path, variables):
    write(tmp_path / "é k.cu", f"__global__ void k() {{\n{UNKNOWN}\n}}")
    result = uncuda("nvcc", "-c", "é k.cu", cwd=tmp_path, **variables)
    assert result.returncode == 1
    assert result.stderr.startswith(f"é k.cu:2: error: {MESSAGE}")
    assert result.stderr.count("\n") == 1


def test_so_it_is_in_one_of_many_instances(tmp_path):
    launches = "".join(f"k<{number}><<<1, 1>>>();" for number in range(40))
    kernel = f"template <int N> __global__ void k() {{\nif (N == 39) {UNKNOWN}\n}}"
    write(tmp_path / "k.cu", f"{kernel}\nint main() {{ {launches} }}")
    result = uncuda("nvcc", "k.cu", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.startswith(f"k.cu:2: error: {MESSAGE}")


def test_in_a_library_it_is_a_fault_of_the_launch_that_reaches_it(tmp_path):
    write(tmp_path / "library/l.h", f"inline __device__ void f(int use) {{\nif (use) {UNKNOWN}\n}}")
    source = """
        #include <l.h>
        __global__ void k(int use) { f(use); }
        int main(int count, char**) { k<<<1, 1>>>(count - 1); return cudaDeviceSynchronize() != 0; }
    """
    write(tmp_path / "k.cu", source)
    succeeded(uncuda("nvcc", "-isystem", "library", "k.cu", cwd=tmp_path))
    succeeded(execute(tmp_path / "a.out"))
    result = execute(tmp_path / "a.out", "use")
    assert result.returncode == 1
    assert f"library/l.h:2: error: {MESSAGE}" in result.stderr
