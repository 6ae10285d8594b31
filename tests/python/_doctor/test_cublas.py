"""cuBLAS: the real libraries without a driver, and stand-ins that multiply on the CPU."""

import collections
import ctypes.util
import json
import os
import shutil

import pytest
from cublas_stand_ins import (
    NOWHERE,
    REAL,
    WHEELS,
    check_declarations,
    compile_against_nvidia,
    in_process,
    stand_in_machine,
    stand_in_toolkit,
)

from support import ROOT, python, succeeded, uncuda

CHECKS = ("cublas_sgemm_fp32", "cublaslt_gemm_fp32", "cublaslt_gemm_fp8_e4m3")

without_driver = pytest.mark.skipif(
    bool(ctypes.util.find_library("cuda")), reason="this machine has an NVIDIA driver"
)
without_system_cublas = pytest.mark.skipif(
    bool(ctypes.util.find_library("cublas")), reason="the loader knows this machine's cuBLAS"
)


@pytest.fixture
def toolkit():
    return stand_in_toolkit("stand-in")


@pytest.fixture
def machine():
    return stand_in_machine()


def collect(site_packages=(), **variables):
    source = f"""
        import dataclasses, json, sys
        from uncuda import cublas
        sys.path[:] = {[str(folder) for folder in site_packages]}
        blas = dataclasses.asdict(cublas.collect_cublas_info())
        print(json.dumps([blas, dataclasses.asdict(cublas.collect_cublaslt_info())]))
        assert "torch" not in sys.modules and "libcublas" not in open("/proc/self/maps").read()
    """
    return json.loads(succeeded(python(source, **variables)))


def doctor(*flags, **variables):
    result = uncuda("doctor", "--json", "--no-mpi", *flags, **variables)
    report = json.loads(result.stdout)
    return result.returncode, report, [finding["code"] for finding in report["findings"]]


def assert_all_released(log):
    counts = collections.Counter(log.read_text().splitlines())
    assert counts
    for line, count in counts.items():
        assert counts[line.translate(str.maketrans("+", "-"))] == count, line


def test_a_wrong_declaration_fails_the_build(tmp_path):
    header = (ROOT / "src/probe/cublas/abi.h").read_text()
    header = header.replace("kFloat8E4M3, 28", "kFloat8E4M3, 29")
    header = header.replace("cublasLtGetVersion, std::size_t()", "cublasLtGetVersion, int()")
    (tmp_path / "probe/cublas").mkdir(parents=True)
    (tmp_path / "probe/cublas/abi.h").write_text(header)
    errors = [line for line in check_declarations(tmp_path).stderr.splitlines() if "error:" in line]
    assert len(errors) == 2
    assert "cublasLtGetVersion" in errors[0]


@without_driver
@pytest.mark.parametrize(
    "place",
    [
        pytest.param({"CUDA_HOME": REAL}, id="CUDA_HOME"),
        pytest.param({"CUDA_PATH": REAL}, id="CUDA_PATH"),
        pytest.param({"LD_LIBRARY_PATH": REAL / "lib"}, id="loader", marks=without_system_cublas),
        pytest.param({"site_packages": [WHEELS]}, id="wheel", marks=without_system_cublas),
    ],
)
def test_the_real_libraries_have_a_version_without_a_driver(place):
    (metadata,) = WHEELS.glob("nvidia_cublas-*.dist-info")
    major, minor, patch = map(int, metadata.name.split("-")[1].split(".")[:3])
    for info, name in zip(collect(**{**NOWHERE, **place}), ("cublas", "cublasLt"), strict=True):
        assert info["found"]
        assert info["library_path"] == f"{REAL}/lib/lib{name}.so.13"
        assert info["version"] == major * 10000 + minor * 100 + patch
        assert info["version_text"] == f"{major}.{minor}.{patch}"
        assert not (info["usable"] or info["available"] or info["handle_created"])
        assert "CUBLAS_STATUS_NOT_INITIALIZED" in info["error"]


@without_driver
def test_no_driver_is_a_skip_and_no_fault():
    _, report, codes = doctor("--compute-check", **{**NOWHERE, "CUDA_HOME": REAL})
    skipped = {"passed": None, "max_abs_error": None, "error": "there is no NVIDIA driver"}
    assert report["compute_check"] == dict.fromkeys(CHECKS, skipped)
    assert not [code for code in codes if code.startswith(("cublas", "compute"))]
    result = python("from uncuda.cublas import *; CublasRuntime().__enter__()", **NOWHERE)
    assert "RuntimeError: there is no NVIDIA driver" in result.stderr


@without_system_cublas
def test_a_missing_library_is_reported_with_what_was_tried():
    for info in collect(**NOWHERE):
        assert (info["found"], info["usable"], info["version"]) == (False, False, None)
        assert "is not in the CUDA toolkit" in info["error"]
        assert {"libcublas.so.12", "libcublasLt.so.12"} <= {a["path"] for a in info["attempts"]}


def test_both_libraries_come_from_one_folder(toolkit, machine, tmp_path):
    shutil.copytree(toolkit / "lib64", tmp_path / "other")
    machine["LD_LIBRARY_PATH"] = f"{tmp_path}/other:{toolkit}/driver"
    for info in collect(**machine):
        assert os.path.dirname(info["library_path"]) == f"{toolkit}/lib64"
        assert (info["usable"], info["version_text"], info["error"]) == (True, "12.4.5", None)


@without_system_cublas
@pytest.mark.parametrize("damaged", ["libcublas.so.12", "libcublasLt.so.12"])
def test_a_broken_toolkit_gives_way_to_a_whole_wheel(toolkit, machine, tmp_path, damaged):
    wheel = shutil.copytree(toolkit / "lib64", tmp_path / "nvidia/cublas/lib")
    (shutil.copytree(toolkit / "lib64", tmp_path / "lib64") / damaged).write_text("damaged")
    for info in collect([tmp_path], **{**machine, "CUDA_HOME": tmp_path}):
        assert os.path.dirname(info["library_path"]) == str(wheel)
        (broken,) = (attempt for attempt in info["attempts"] if attempt["is_broken"])
        assert damaged in broken["error"]


def test_versions_survive_a_crash(machine):
    for info in collect(**machine, STAND_IN_CRASH="cublasCreate_v2"):
        assert (info["found"], info["version"], info["usable"]) == (True, 120405, False)
        assert "crashed" in info["error"]


def test_an_unusable_or_mixed_library_is_a_finding(machine):
    _, report, codes = doctor(**machine, STAND_IN_FAIL="cublasCreate_v2", STAND_IN_OTHER_LT=1)
    assert codes.count("cublas-unusable") == codes.count("cublas-mixed") == 1
    assert "CUBLAS_STATUS_ALLOC_FAILED" in report["fingerprint"]["cublas"]["error"]
    assert report["fingerprint"]["cublaslt"]["usable"]


@without_system_cublas
def test_a_gpu_without_cublas_fails_the_checks(machine):
    status, report, codes = doctor("--compute-check", **{**machine, "CUDA_HOME": "/nonexistent"})
    if report["fingerprint"]["cublas"]["found"]:
        pytest.skip("this Python has cuBLAS in a wheel")
    assert (status, codes.count("cublas-missing"), codes.count("compute-check-failed")) == (1, 1, 3)


def test_the_checks_pass(machine, tmp_path):
    _, report, codes = doctor("--compute-check", **machine, STAND_IN_LOG=tmp_path / "log")
    passed = {"passed": True, "max_abs_error": 0, "error": None}
    assert report["compute_check"] == dict.fromkeys(CHECKS, passed)
    assert not [code for code in codes if code.startswith(("cublas", "compute"))]
    assert_all_released(tmp_path / "log")


@pytest.mark.parametrize(
    ("variable", "value", "outcomes", "reason"),
    [
        ("CAPABILITY", 0, [None, None, None], "no NVIDIA device"),
        ("CAPABILITY", 86, [True, True, None], "capability 8.9"),
        ("PRODUCT", "transposed", [False, False, False], "differs from the CPU's"),
        ("PRODUCT", "unpadded", [False, False, False], "differs from the CPU's"),
        ("PRODUCT", "nan", [False, False, False], "NaN"),
        ("FAIL", "cuInit", [False, False, False], "CUDA error 803"),
        ("FAIL", "cublasLtMatmul", [True, False, False], "CUBLAS_STATUS_EXECUTION_FAILED"),
        ("CRASH", "cublasSgemm_v2", [False, True, True], "crashed"),
    ],
)
def test_each_check_has_its_own_outcome(machine, variable, value, outcomes, reason):
    status, report, codes = doctor("--compute-check", **machine, **{f"STAND_IN_{variable}": value})
    results = [report["compute_check"][name] for name in CHECKS]
    assert [result["passed"] for result in results] == outcomes
    assert all(result["passed"] or reason in result["error"] for result in results)
    assert codes.count("compute-check-failed") == outcomes.count(False)
    assert status == 1 or False not in outcomes


def test_everything_is_released_whichever_call_fails(machine):
    source = """
        def sgemm():
            with CublasRuntime() as runtime:
                runtime.get_version()
                return runtime.sgemm([2], [3], m=1, n=1, k=1)

        def matmul():
            with CublasLtRuntime() as runtime:
                return run_cublaslt_matmul(runtime, [2], [3], m=1, n=1, k=1)

        for product in (sgemm, matmul):
            os.environ["STAND_IN_FAIL"] = ""
            assert product() == [6]
            for call in range(1, driver.stand_in_take_call_count() + 1):
                os.environ["STAND_IN_FAIL"] = str(call)
                try:
                    assert product() == [6]
                except RuntimeError as error:
                    print(str(error).split()[0])
                    assert driver.stand_in_outstanding() == 0, error
                assert driver.stand_in_outstanding() == 0, call
                driver.stand_in_take_call_count()
    """
    failed = in_process(source, **machine).split()
    assert failed.count("cuMemAlloc_v2") == 3 + 4
    assert failed.count("cublasLtMatrixLayoutCreate") == 3
    assert {"cublasCreate_v2", "cublasSgemm_v2", "cublasLtMatmul", "cuMemcpyDtoH_v2"} <= set(failed)


def test_products_agree_with_numpy(machine):
    source = """
        import functools, itertools
        import numpy as np

        def stored(matrix, is_transposed):
            matrix = matrix.T if is_transposed else matrix
            return np.pad(matrix, ((0, 2), (0, 0))).ravel("F"), len(matrix) + 2

        random = np.random.default_rng(0)
        a, b, c = (random.integers(-9, 9, shape) for shape in ((3, 5), (5, 4), (3, 4)))
        with CublasRuntime() as blas, CublasLtRuntime() as lt:
            assert blas.get_version() == lt.get_version() == 120405
            assert lt.library_path.endswith("libcublasLt.so.12")
            matmul = functools.partial(run_cublaslt_matmul, lt)
            products = (blas.sgemm, matmul, functools.partial(matmul, workspace_size_bytes=0))
            for product, transa, transb in itertools.product(products, range(3), range(3)):
                (x, lda), (y, ldb), (z, ldc) = stored(a, transa), stored(b, transb), stored(c, 0)
                result = product(
                    x, y, z, m=3, n=4, k=5, alpha=2, beta=-1,
                    transa=transa, transb=transb, lda=lda, ldb=ldb, ldc=ldc,
                )
                assert result == list(stored(2 * a @ b - c, 0)[0])
            floats = array("f", [1, 2])
            for values in (floats, floats.tobytes(), memoryview(floats), array("d", floats)):
                print(blas.sgemm(values, (3, 4), m=1, n=1, k=2))
    """
    assert in_process(source, **machine).split() == ["[11.0]"] * 4


def test_fp8_rounds_as_torch_does(machine):
    import torch

    exact = torch.arange(127, dtype=torch.uint8).view(torch.float8_e4m3fn).float()
    ties = (exact[1:] + exact[:-1]) / 2
    values = torch.cat([exact, -ties, ties * 1.01, ties * 0.99])
    source = f"""
        values = {values.tolist()} + [1e9, -float("inf")]
        b = [each for value in values for each in [value] + [0] * 15]
        with CublasLtRuntime() as lt:
            sizes = dict(m=16, n=len(values), k=16)
            print(run_cublaslt_matmul(lt, [1] * 256, b, **sizes, transa=1, dtype="fp8_e4m3")[::16])
    """
    expected = [*values.to(torch.float8_e4m3fn).float().tolist(), 448, -448]
    assert json.loads(in_process(source, **machine)) == expected


def test_device_addresses_are_used_in_the_callers_context(machine):
    source = """
        context, a, c = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        driver.cuCtxPushCurrent_v2(context)
        host, size = (ctypes.c_float * 4)(1, 2, 3, 4), ctypes.c_size_t(16)
        for pointer in (a, c):
            driver.cuMemAlloc_v2(ctypes.byref(pointer), size)
        driver.cuMemcpyHtoD_v2(a, host, size)
        with CublasRuntime() as runtime:
            print(runtime.sgemm(m=2, n=2, k=2, a_ptr=a, b_ptr=a.value, c_ptr=c))
        driver.cuMemcpyDtoH_v2(host, c, size)
        print(*host)
        for pointer in (a, c):
            driver.cuMemFree_v2(pointer)
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
        driver.cuDevicePrimaryCtxRelease_v2(0)
    """
    assert in_process(source, **machine) == "None\n7.0 10.0 15.0 22.0"


def test_a_library_that_is_loaded_already_is_preferred(toolkit, machine, tmp_path):
    folder = shutil.copytree(toolkit / "lib64", tmp_path / "torch's")
    source = f"""
        for name in ("libcublasLt.so.12", "libcublas.so.12"):
            ctypes.CDLL(os.path.join({str(folder)!r}, name))
        with CublasRuntime() as runtime:
            print(runtime.library_path)
    """
    assert in_process(source, **machine) == f"{folder}/libcublas.so.12"


def test_bad_arguments_are_refused(machine):
    source = """
        good = dict(a=[1] * 6, b=[1] * 12, m=2, n=4, k=3)
        with CublasRuntime() as blas, CublasLtRuntime() as lt:
            for change, message in (
                (dict(m=0), "m must be from 1"),
                (dict(n=2**31), "n must be from 1 to 2147483647"),
                (dict(k=2**70), "k is out of range"),
                (dict(k=3.0), "k must be an integer"),
                (dict(a=[1] * 5), "a has 5 values, but 2 by 3 with lda=2 takes 6"),
                (dict(b=[1] * 13), "b has 13 values"),
                (dict(b=None), "b has 0 values"),
                (dict(beta=1), "c has 0 values"),
                (dict(lda=1), "lda must be from 2"),
                (dict(transb=3), "transb must be 0, 1 or 2"),
                (dict(a=[[1, 2]] * 3), "a must be a flat sequence"),
                (dict(a=b"12345"), "not float32"),
                (dict(alpha=None), "must be numbers"),
                (dict(a_ptr=16), "not both"),
                (dict(c_ptr=ctypes.c_void_p()), "c_ptr is null"),
                (dict(dtype="fp16"), "dtype must be"),
                (dict(dtype="fp8_e4m3"), "FP8 needs transa=1"),
                (dict(dtype="fp8_e4m3", transa=1), "multiples of 16"),
                (dict(workspace_size_bytes=-1), "out of range"),
            ):
                error = error_of(ValidationError, run_cublaslt_matmul, lt, **{**good, **change})
                assert message in error, error
            print(error_of(ValidationError, run_cublaslt_matmul, blas, **good))
            print(error_of(RuntimeError, blas.__enter__))
            os.environ["STAND_IN_CAPABILITY"] = "80"
            fp8 = dict(m=16, n=1, k=16, transa=1, dtype="fp8_e4m3")
            print(error_of(RuntimeError, run_cublaslt_matmul, lt, [1] * 256, [1] * 16, **fp8))
        print(error_of(RuntimeError, blas.sgemm, **good))
    """
    assert in_process(source, **machine).splitlines() == [
        "runtime must be a CublasLtRuntime, not CublasRuntime",
        "this CublasRuntime is already open",
        "cuBLASLt has no algorithm for this product",
        "use CublasRuntime in a `with` statement",
    ]


def test_an_unlinked_pair_that_tells_its_version_only_to_a_handle(tmp_path):
    sources = {
        "libcublas.so.12": """
            int cublasCreate_v2(void** handle) { *handle = handle; return 0; }
            int cublasDestroy_v2(void*) { return 0; }
            int cublasGetVersion_v2(void* handle, int* it) { *it = 120803; return !handle; }""",
        "libcublasLt.so.12": """
            int cublasLtCreate(void** handle) { *handle = handle; return 0; }
            int cublasLtDestroy(void*) { return 0; }
            unsigned long cublasLtGetVersion() { return 120803; }""",
    }
    (tmp_path / "lib64").mkdir()
    source = tmp_path / "source.cpp"
    for name, text in sources.items():
        source.write_text(f'extern "C" {{{text}}}')
        library = tmp_path / "lib64" / name
        succeeded(compile_against_nvidia(source, "-shared", "-fPIC", "-o", library))
    variables = {**NOWHERE, "CUDA_HOME": tmp_path}
    report = json.loads(uncuda("doctor", "--no-mpi", "--json", **variables).stdout)
    for name in ("cublas", "cublaslt"):
        found = report["fingerprint"][name]
        assert (found["usable"], found["version_text"], found["error"]) == (True, "12.8.3", None)
