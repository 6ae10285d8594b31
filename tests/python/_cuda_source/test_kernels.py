"""The CUDA sources in tests/kernels, compiled with our headers and called through ctypes."""

import ctypes
import functools
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import support
from support import WAYS, execute, succeeded, write
from uncuda._build import clang

SOURCES = Path(__file__).parents[2] / "kernels"
SIZES = [1, 33, 257, 1021]


@pytest.fixture(scope="module", params=WAYS)
def way(request):
    if request.param != "no-clang" and isinstance(reason := clang.search(), str):
        pytest.skip(reason)
    return request.param


def nvcc(way, *words, **options):
    return support.uncuda("nvcc", *words, **WAYS[way], **options)


def check_built(way, result):
    succeeded(result)
    assert way == "no-clang" or "will be slow" not in result.stderr


@pytest.fixture(scope="module")
def load(way, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")

    @functools.cache
    def build(name):
        return nvcc(way, "-shared", SOURCES / f"{name}.cu", "-o", folder / f"{name}.so")

    def load(name):
        check_built(way, build(name))
        return ctypes.CDLL(str(folder / f"{name}.so"))

    return load


@pytest.fixture
def call(load):
    """call("file.function", *arguments), which passes tensors as pointers."""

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
    "lockstep_through_a_helper": lambda t: 2016,
    "break_from_a_loop_with_barriers": lambda t: 3,
    "changed_by_a_function": lambda t: 5 + t,
    "kept_reference": lambda t: 100 + t,
    "written_through_a_macro": lambda t: t,
    "shared_in_a_loop": lambda t: t,
    "shared_unions": lambda t: 163,
    "hashed_guard": lambda t: t * 2654435761 % 2**32 < 2**31,
    "first_wait_in_a_later_warp": lambda t: 0 if t < 37 else 27 + 63,
}
SPELLINGS = {
    "spaced_brackets": lambda t: 7,
    "kernels_given_by_expressions": lambda t: 63,
    "launches_within_a_launch": lambda t: 14,
    "launcher_without_return": lambda t: 3,
    "parameters_that_hide_names": lambda t: 70,
    "own_names_that_torch_has_too": lambda t: 1,
    "indices_in_local_functions": lambda t: 3 * t,
    "variables_of_the_file": lambda t: 30,
    **dict.fromkeys(
        ["shuffle_in_a_functor", "shuffle_in_a_lambda", "shuffle_by_a_function_pointer"],
        lambda t: 496 if t < 32 else 1520,
    ),
}
MEANING = {
    "cast_to_int": lambda t: [-(2**31), 0, 2**31 - 1][min(t, 2)],
    "cast_to_unsigned": lambda t: 0 if t < 2 else -1,
    "cast_of_nan": lambda t: 1,
    "shift_left": lambda t: max(32 - t, 0),
    "shift_right": lambda t: -(10**9) >> t,
    "division_by_zero": lambda t: t % 2 * 100,
    "division_that_overflows": lambda t: t % 2 * (2**31 - 100),
    "architecture_of_each_side": lambda t: 801,
}
CASES = {"control_flow": CONTROL_FLOW, "spellings": SPELLINGS, "meaning": MEANING}


@pytest.mark.parametrize("case", [f"{file}.{name}" for file in CASES for name in CASES[file]])
def test_what_each_thread_writes(call, way, case):
    file, name = case.split(".")
    if (file, way) == ("meaning", "no-clang"):
        pytest.skip("the host's compiler gives C++ the host's meaning")
    out = torch.zeros(2, 64, dtype=torch.int32)
    assert call(case, out) == 0
    assert out.tolist() == [list(map(CASES[file][name], range(64)))] * 2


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


ASSERTION = (
    r"^\S*faults\.cu:\d+: void assertion\w*\(int ?\*\): block: \[700,0,0\], thread: \[5,1,0\] "
    r"Assertion `!IS_CHOSEN` failed\.$"
)
PLACE = r"^uncuda: kernel \w+_kernel failed in block \[700,0,0\], thread \[5,1,0\]: .*"


@pytest.mark.parametrize(
    ("name", "address", "code", "pattern"),
    [
        ("assertion", 0, 710, ASSERTION),
        ("assertion_after_a_barrier", 0, 710, ASSERTION),
        ("trap", 0, 719, PLACE + "__trap"),
        ("deadlock", 0, 719, PLACE + "a barrier can never complete"),
        ("store", 0, 700, PLACE + "0x14, by a null pointer"),
        ("store", 0x20000, 700, PLACE + "0x20014$"),
        ("load_after_a_shuffle", 0, 700, PLACE + "0x14"),
        ("print", 0, 700, PLACE + "null pointer"),
        ("recursion", 0, 700, PLACE + "stack overflowed"),
    ],
)
def test_a_fault_is_an_error_code(call, capfd, name, address, code, pattern):
    results = torch.zeros(7, dtype=torch.int32)
    call(f"faults.{name}", ctypes.c_void_p(address))
    call("faults.aftermath", results)
    assert results.tolist() == [code] * 5 + [0, 192]
    assert re.search(pattern, capfd.readouterr().err.strip())


def test_the_hosts_own_failures_end_the_process(load):
    """Python's handler is installed after ours, and then we get in front of it again."""
    start = f"""
        import ctypes, faulthandler, resource, time
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        library, results = ctypes.CDLL({load("faults")._name!r}), (ctypes.c_int * 7)()
        for step in (faulthandler.enable, faulthandler.disable, faulthandler.enable, str):
            library.store(None)
            library.aftermath(results)
            print(results[0], flush=True)
            step()
            time.sleep(0.002)
        """
    for end, number, said in [
        ("ctypes.string_at(8)", signal.SIGSEGV, "Fatal Python error: Segmentation fault"),
        ("faulthandler.disable(); ctypes.string_at(8)", signal.SIGSEGV, ""),
        ("library.assert_on_the_host(1)", signal.SIGABRT, "Assertion `value == 0' failed."),
    ]:
        result = support.python(start + end)
        assert (result.returncode, result.stdout) == (-number, "700\n" * 4)
        assert said in result.stderr and result.stderr.count("Fatal Python") == bool(said)


def test_a_small_overrun_harms_no_other_buffer(call):
    assert call("faults.stray_from_buffers") & 0xFF


@pytest.mark.parametrize("size", [1, 400, 2**18])
def test_a_small_overrun_harms_no_other_tensor(sim, call, size):
    made = [torch.zeros(size, dtype=torch.uint8, device="cuda") for _ in range(16)]
    tensors = [*made, *(tensor * 2 for tensor in made)]
    for tensor in tensors[::2]:
        call("faults.stray", tensor, -128, 128)
        call("faults.stray", tensor, size, 64)
    assert not any(tensor.any() for tensor in tensors)


def test_files_share_variables_only_if_relocatable(way, tmp_path):
    """The only mention of the indices outside a kernel is in a system header."""
    index = "__device__ inline int index_in_block() { return threadIdx.x; }"
    write(tmp_path / "system" / "indices.h", index)
    common = """
        #include <indices.h>
        static __global__ void fill(int* out) { out[index_in_block()] = scale[0] * offset; }
        """
    other = "void other(int* out) { fill<<<1, 2>>>(out); }"
    main = """
        void other(int* out);
        int main() {
          int* out;
          cudaMallocManaged(&out, 16);
          fill<<<1, 2>>>(out);
          other(out + 2);
          cudaDeviceSynchronize();
          printf("%d %d %d %d", out[0], out[1], out[2], out[3]);
        }
        """
    own = "__constant__ int scale[] = {%d}; __device__ int offset = %d;"
    borrowed = "extern __constant__ int scale[1]; extern __device__ int offset;"
    write(tmp_path / "main.cu", own % (2, 3) + common + main)
    for variables, flags, printed in [
        (own % (4, 5), [], "6 6 20 20"),
        (borrowed, ["-rdc=true"], "6 6 6 6"),
    ]:
        write(tmp_path / "other.cu", variables + common + other)
        words = [*flags, "-isystem", "system", "main.cu", "other.cu", "-o", "main"]
        check_built(way, nvcc(way, *words, cwd=tmp_path))
        assert succeeded(execute(tmp_path / "main")) == printed


def test_the_sources_are_real_cuda(tmp_path):
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if nvcc is None:
        pytest.skip("needs nvcc")
    # As one file, which saves reading NVIDIA's headers for each.
    everything = tmp_path / "everything.cu"
    everything.write_text(
        "".join(
            f'#define main main_of_{path.stem}\n#include "{path}"\n#undef main\n'
            for path in sorted(SOURCES.glob("*.cu"))
        )
    )
    command = [nvcc, "-std=c++17", "--extended-lambda", "-arch=sm_80", "-w", "-c", everything]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
