"""The CUDA sources in tests/kernels, compiled with our headers and called through ctypes."""

import ctypes
import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

SOURCES = Path(__file__).parents[2] / "kernels"
SIZES = [1, 33, 257, 1021]


@pytest.fixture(scope="module", params=["yes", "no"], ids=["split", "unsplit"])
def call(request, tmp_path_factory):
    """call("file.function", *arguments), which passes tensors as pointers."""
    folder = tmp_path_factory.mktemp("kernels")

    @functools.cache
    def load(name):
        library = folder / f"{name}.so"
        flags = ["-shared", SOURCES / f"{name}.cu", "-o", library]
        environment = {**os.environ, "UNCUDA_SPLIT_KERNELS": request.param}
        command = [sys.executable, "-m", "uncuda", "nvcc", *flags]
        subprocess.run(command, env=environment, check=True)
        return ctypes.CDLL(str(library))

    def call(path, *arguments):
        name, function = path.split(".")
        values = [ctypes.c_void_p(it.data_ptr()) if torch.is_tensor(it) else it for it in arguments]
        return getattr(load(name), function)(*values)

    torch.manual_seed(0)
    return call


@pytest.mark.parametrize("n", [*SIZES, 100_003])
def test_element_wise(call, n):
    x, out = torch.randn(n), torch.zeros(n + 1)
    call("algorithms.gelu", x, out, n)
    assert_close(out, F.pad(F.gelu(x, approximate="tanh"), (0, 1)))


@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (17, 33, 15), (70, 5, 129)])
def test_tiled_matmul(call, m, k, n):
    a, b, out = torch.randn(m, k), torch.randn(k, n), torch.zeros(m, n)
    call("algorithms.matmul", a, b, out, m, k, n)
    assert_close(out, a @ b)


@pytest.mark.parametrize("n", [*SIZES, 100_003])
@pytest.mark.parametrize("name", ["tree_sum", "shuffle_sum", "lockstep_sum"])
def test_reductions(call, name, n):
    x, out = torch.randint(1, 9, (n,)).float(), torch.zeros(1)
    call(f"algorithms.{name}", x, out, n)
    assert out == x.sum()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("kept_reference", range(64)),
        ("written_through_macro", range(64)),
        ("shared_in_loop", range(64)),
        ("function_named_like_type", range(64)),
        ("hashed_guard", [i * 2654435761 % 2**32 < 2**31 for i in range(64)]),
        ("globals", [30] * 64),
    ],
)
def test_kernels_that_are_easily_misjudged(call, name, expected):
    out = torch.zeros(65, dtype=torch.int32)
    call(f"misjudged.run_{name}", out, torch.arange(64, dtype=torch.int32))
    assert out[:64].tolist() == list(expected)


ROW_WISE = {
    "scan": lambda x: x.cumsum(1),
    "softmax": lambda x: x.softmax(1),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[1:]),
}


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("name", ROW_WISE)
def test_row_wise(call, name, n):
    x, out = torch.randn(7, n), torch.zeros(7, n)
    call(f"algorithms.{name}", x, out, 7, n)
    assert_close(out, ROW_WISE[name](x), rtol=1e-4, atol=1e-4 if name == "scan" else 1e-6)


@pytest.mark.parametrize("n", [1, 100_003])
def test_histogram(call, n):
    x, out = torch.randint(256, (n,), dtype=torch.uint8), torch.zeros(256, dtype=torch.int32)
    call("algorithms.histogram", x, out, n)
    assert_close(out.long(), x.bincount(minlength=256))


@pytest.mark.parametrize("n", [1, 33, 101])
def test_attention(call, n):
    q, k, v, out = torch.randn(4, 3, n, 8)
    call("algorithms.attention", q, k, v, out, 3, n)
    assert_close(out, F.scaled_dot_product_attention(q, k, v))


# What thread t of each block writes.
CONTROL_FLOW = {
    "barrier_after_return": lambda t: max(39 - t, 0),
    "reuse_straight_after_a_broadcast": lambda t: 101,
    "reuse_by_a_second_call": lambda t: 107,
    "changed_parameters": lambda t: 199 + 2 * t,
    "snapshot_of_a_counter": lambda t: 7 + 3 * (1 + t),
    "pointer_to_a_local_array": lambda t: 2 * t + 3,
    "pointer_to_a_local_vector": lambda t: t + 100,
    "pointer_to_a_member": lambda t: t,
    "changed_through_a_cast": lambda t: t,
    "derived_from_a_dead_local": lambda t: 1 + 2 * t,
    "division_after_return": lambda t: 100 // t if 0 < t <= 33 else 0,
    "stride_from_a_wrapped_start": lambda t: len(range(t - 1, 100, 64)) if t else 0,
    "stride_with_continue": lambda t: sum(i for i in range(t, 101, 16) if i % 3),
    "barrier_under_a_thread_condition": lambda t: 192,
    "lockstep_in_two_statements": lambda t: sum(range(t % 32, 32)),
    "lockstep_under_conditions": lambda t: max((i * 7 % 32 for i in range(t, 32)), default=0),
}
# The compiler rejects the split form of these, and so of their whole file.
UNSPLITTABLE = {
    "break_from_a_loop_with_barriers": lambda t: 3,
    "changed_by_a_function": lambda t: 5 + t,
}


@pytest.mark.parametrize("name", [*CONTROL_FLOW, *UNSPLITTABLE])
def test_control_flow(call, name):
    out = torch.zeros(2, 64, dtype=torch.int32)
    assert call(f"{'control_flow' if name in CONTROL_FLOW else 'unsplittable'}.{name}", out) == 0
    assert out.tolist() == [list(map((CONTROL_FLOW | UNSPLITTABLE)[name], range(64)))] * 2


@pytest.mark.parametrize("name", ["warps", "groups", "intrinsics", "atomics", "runtime_calls"])
def test_language(call, name):
    line = call(f"language.{name}")
    assert line == 0, f"the check at language.cu:{line} failed"


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_narrow_floats_round_as_torch_does(call, name):
    dtype = getattr(torch, name)
    # Every value and every tie of each format, with the floats on either side.
    bits = torch.arange(-(2**19), 2**19, dtype=torch.int32) << 12
    x = torch.cat([bits, bits + 1, bits + 0xFFF]).view(torch.float32)
    out = torch.empty_like(x)
    call(f"language.round_to_{name}", x, out, len(x))
    limit = torch.finfo(dtype).max if dtype.itemsize == 1 else torch.inf
    assert_close(out, x.clamp(-limit, limit).to(dtype).float(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("way", "pattern"),
    [
        (0, r"kernel faulty .*language\.cu:\d+: Assertion `way != 0 \|\| threadIdx\.x < 40`"),
        (1, r"kernel faulty .*__trap"),
        (2, r"kernel faulty .*a barrier can never complete"),
    ],
)
def test_faults_are_errors(call, way, pattern):
    message = ctypes.create_string_buffer(1000)
    call("language.describe_fault", way, message, len(message))
    assert re.search(pattern, message.value.decode())
    assert call("language.warps") == 0


def test_the_sources_are_real_cuda(tmp_path):
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if nvcc is None:
        pytest.skip("needs nvcc")
    # As one file, which saves reading NVIDIA's headers for each.
    everything = tmp_path / "everything.cu"
    everything.write_text("".join(f'#include "{path}"\n' for path in sorted(SOURCES.glob("*.cu"))))
    command = [nvcc, "-std=c++17", "-arch=sm_80", "-w", "-c", everything]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
