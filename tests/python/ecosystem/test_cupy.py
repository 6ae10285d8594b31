"""CuPy's raw kernels on the virtual GPU."""

import importlib
import importlib.util
import shutil
import sys
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
import torch

import support
import uncuda
from uncuda._source.check import project
from uncuda._tables.backends import RECORDS, Backend
from uncuda.ecosystem import cupy
from uncuda.exceptions import UnsupportedError

KERNELS = Path(__file__).with_name("cupy_kernels.cu")
COUNT = "maths::count<long long, 3>"
FILL = """
typedef long long int64_t;
extern "C" __global__ void fill(int64_t n, float* x) { if (threadIdx.x < n) x[threadIdx.x] = 7; }
"""


@pytest.fixture(params=["clang", "host compiler"])
def module(request, sim, monkeypatch):
    if request.param != "clang":
        monkeypatch.setenv("UNCUDA_CLANG", "none")
    code = f"// For {request.param}.\n{KERNELS.read_text()}"
    options = ("-DFACTOR=10", "--std=c++11", f"-I {cupy.cuda.get_cuda_path()}/include")
    return cupy.RawModule(code=code, options=options, name_expressions=[COUNT])


def test_the_kernels_are_valid_cuda(tmp_path):
    if (nvcc := shutil.which("nvcc")) is None:
        pytest.skip("needs NVIDIA's nvcc")
    flags = ("-DFACTOR=1", "-include", "assert.h", "-ptx", "-o", tmp_path / "k.ptx")
    support.succeeded(support.execute(nvcc, KERNELS, *flags))


def test_kernels_work_on_tensors(module):
    x, out = torch.arange(8.0, device="cuda"), torch.zeros(8, device="cuda")
    stream = namedtuple("Stream", "ptr")(torch.cuda.current_stream().cuda_stream)
    reverse = module.get_function("reverse_floats")
    reverse(grid=(2, 1, 1), block=(4,), args=[x.data_ptr(), out], shared_mem=16, stream=stream)
    assert out.tolist() == [3, 2, 1, 0, 7, 6, 5, 4]
    counted = cupy.zeros(3, cupy.int64)
    module.get_function(COUNT)((1,), (3,), (counted,))
    assert counted.get().tolist() == [0, 3, 6]


def test_arguments_are_packed_as_cupy_does(module):
    line = np.array([(0.5, 6)], np.dtype([("slope", "f8"), ("offset", "i4")], align=True))
    scalars = (-1, cupy.float32(2.5), 3.25, True, cupy.float16(0.5))
    out = cupy.empty(8)
    module.get_function("arguments")((1,), (8,), (out.data, *scalars, cupy.asarray(5), line, None))
    assert cupy.asnumpy(out).tolist() == [-1, 2.5, 3.25, 1, 0.5, 5, 6.5, 0]


def test_a_modules_variables_are_shared(module):
    weights = cupy.ndarray((2,), cupy.float32, module.get_global("weights"))
    launches = cupy.ndarray((), cupy.int32, module.get_global("launches"))
    weights[...] = [1, 2]
    launches.fill(0)
    x = torch.ones(4, device="cuda")
    module.get_function("weigh")((1,), (4,), (cupy.from_dlpack(x),))
    assert (x.tolist(), int(launches)) == ([10, 20, 10, 20], 1)


def test_a_cooperative_grid_waits(module):
    module.enable_cooperative_groups = True
    x = torch.arange(2.0, device="cuda")
    module.get_function("swap_blocks")((2,), (1,), (x,))
    assert x.tolist() == [1, 0]


def test_mistakes_are_errors(module):
    weigh, launch_error = module.get_function("weigh"), cupy.cuda.driver.CUDADriverError
    for arguments, message in [((), "takes 1"), ([np.ones(2)], "NumPy"), ([torch.ones(1)], "type")]:
        with pytest.raises(TypeError, match=message):
            weigh((1,), (1,), arguments)
    with pytest.raises(launch_error, match="invalid configuration"):
        weigh((1,), (2048,), (0,))
    with pytest.raises(launch_error, match="assert"):
        module.get_function("fail")((1,), (2,), ())
    with pytest.raises(launch_error, match="not found: count"):
        module.get_function("count")


def test_compiling_errors_name_the_line(sim):
    error = cupy.cuda.compiler.CompileException
    with pytest.raises(error, match=r"^kernel.cu:2: error: NVRTC cannot run"):
        cupy.RawKernel("\n#include <nvrtc.h>", "f").compile()
    with pytest.raises(error, match="--made-up"):
        cupy.RawKernel(FILL, "fill", ("--made-up",)).compile()
    with pytest.raises(UnsupportedError, match="cubin"):
        cupy.RawModule(path="k.cubin").get_function("f")


def test_the_older_idiom_is_remembered_for_each_device(sim):
    loads = []

    @cupy.util.memoize(for_each_device=True)
    def load(name):
        loads.append(torch.cuda.current_device())
        return cupy.cuda.compile_with_cache(FILL).get_function(name)

    for device in (0, 1, 1):
        with cupy.cuda.Device(device), cupy.cuda.ExternalStream(5):
            x = torch.zeros(3, device="cuda")
            load("fill")((1,), (3,), (2, x.data_ptr()))
            assert (x.device.index, x.tolist()) == (device, [7, 7, 0])
    assert loads == [0, 1] and torch.cuda.current_device() == 0


def test_without_computing_a_launch_is_skipped():
    with uncuda.activate("sim", quiet=True, no_compute=True):
        x = torch.zeros(1 << 24, device="cuda")
        # It would fault.
        cupy.RawKernel(FILL, "fill")((1,), (1,), (1, 8))
        cupy.RawKernel(FILL, "fill")((1,), (1,), (1, x))
        assert torch.ops._uncuda.is_unknown(x.untyped_storage())


def test_arrays_are_views_that_do_not_compute(sim):
    x = torch.zeros(2, 3, device="cuda:1")
    with cupy.cuda.Device(1):
        array = cupy.asarray(x)
    assert (array.shape, array.dtype, array.data.ptr) == ((2, 3), np.float32, x.data_ptr())
    for back in (torch.as_tensor(array), torch.from_dlpack(array)):
        assert (back.data_ptr(), back.device) == (x.data_ptr(), x.device)
    for use in (lambda: array + 1, lambda: array == 0, lambda: array.sum(), lambda: cupy.fft):
        with pytest.raises((TypeError, AttributeError), match="is not in uncuda's cupy"):
            use()


def test_other_back_ends_name_the_virtual_gpu(cpu):
    with pytest.raises(UnsupportedError, match="--backend sim"):
        cupy.RawKernel(FILL, "fill")((1,), (1,), (0, 0))


def test_only_a_program_that_needs_it_is_given_it(sim):
    try:
        import cupy as probed
    except ImportError:
        probed = None
    assert probed is None and importlib.util.find_spec("cupy") is None
    assert importlib.import_module("cupy") is cupy and not cupy.is_available()
    with pytest.raises(ImportError, match=r"cupy\.linalg is not in uncuda's cupy"):
        importlib.import_module("cupy.linalg")


def test_an_installed_cupy_gets_only_the_kernels(sim, tmp_path, monkeypatch):
    support.write(tmp_path / "cupy/__init__.py", "RawKernel = asarray = 'theirs'")
    monkeypatch.syspath_prepend(tmp_path)
    installed = importlib.import_module("cupy")
    del sys.modules["cupy"]
    assert (installed.RawKernel, installed.asarray) == (cupy.RawKernel, "theirs")


@pytest.mark.parametrize(
    ("source", "on_sim"),
    [
        ("import cupy\ncupy.RawKernel(a, b), cupy.cuda.Stream.null", "needs_wrapper"),
        ("import cupy as cp\ncp.linalg.norm(a)", "unsupported"),
        ("import cupyx", "unsupported"),
        ("from numba import cuda", "needs_wrapper"),
    ],
)
def test_check_agrees(tmp_path, source, on_sim):
    path = str(support.write(tmp_path / "a.py", source))
    for backend, status in ((Backend.SIM, on_sim), (Backend.CPU, "unsupported")):
        (report,) = project.check([path], RECORDS[backend])
        assert report.dependencies[-1].status == status
