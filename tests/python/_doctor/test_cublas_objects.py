"""cuBLASLt's descriptors, workspaces and choice of algorithm."""

import re
import textwrap

import pytest
from cublas_stand_ins import compile_against_nvidia, in_process, stand_in_machine

from support import ROOT, succeeded
from uncuda import ValidationError, cublas
from uncuda.cublas import GemmShape, MatmulLayoutSpec, MatrixLayoutSpec

HELPERS = """
from contextlib import ExitStack

def described(stack, runtime, spec, **operation):
    layouts = {f"{it}_layout": getattr(spec, it).create(runtime) for it in "abcd"}
    objects = {"operation_desc": MatmulDesc(runtime, **operation), **layouts}
    return {name: stack.enter_context(it) for name, it in objects.items()}

def selected(runtime, descriptors, limit=1 << 20, **options):
    with MatmulPreference(runtime, max_workspace_bytes=limit) as preference:
        return select_matmul_algorithm(runtime, **descriptors, preference=preference, **options)

def holding(stack, runtime, data):
    memory = stack.enter_context(DeviceWorkspace(runtime, memoryview(data).nbytes))
    memory.write(data)
    return memory

def small_product(stack, runtime):
    '''Its descriptors, its other arguments, and the memory of its result, which is [6, 8].'''
    spec = MatmulLayoutSpec.fp32_column_major_nn(m=2, n=1, k=3)
    descriptors = described(stack, runtime, spec)
    values = ([1, 2, 3, 4, 5, 6], [1, 0, 1], [0, 0])
    a, b, d = (holding(stack, runtime, array("f", it)) for it in values)
    rest = dict(a_ptr=a.ptr, b_ptr=b.ptr, c_ptr=d.ptr, d_ptr=d.ptr)
    return descriptors, {**rest, "heuristic": selected(runtime, descriptors, 0)}, d
"""


def lines_of(source, descriptors="stand-in"):
    whole = HELPERS + textwrap.dedent(source)
    return in_process(whole, **stand_in_machine(descriptors)).splitlines()


either_library = pytest.mark.parametrize("descriptors", ["stand-in", "real"])


def test_the_constants_are_nvidias(tmp_path):
    names = [name for name in cublas.__all__ if name.isupper()]
    assert {"CUDA_R_32U", "CUBLAS_COMPUTE_32F", "CUBLASLT_MATMUL_DESC_TRANSB"} <= set(names)
    checks = [f"static_assert({name} == {getattr(cublas, name)});" for name in names]
    (tmp_path / "checks.cpp").write_text("\n".join(["#include <cublasLt.h>", *checks]))
    succeeded(compile_against_nvidia("-fsyntax-only", tmp_path / "checks.cpp"))


def test_the_manuals_examples_print_what_they_say():
    page = (ROOT / "docs/reference/cublas.md").read_text()
    source = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    promised = re.findall(r"print\(.*\)  # (.*)", source)
    assert promised
    assert lines_of(source) == promised


@either_library
def test_selected_algorithms_agree_with_numpy(descriptors):
    source = """
        import itertools
        import numpy as np

        def stored(name, matrix, data_type, padding, is_transposed=False):
            matrix = matrix.T if is_transposed else matrix
            flat = np.pad(matrix, ((0, padding), (0, 0))).ravel("F")
            return MatrixLayoutSpec(name, *matrix.shape, len(matrix) + padding, data_type), flat

        random = np.random.default_rng(0)
        a, b, c = (random.integers(-4, 4, shape) for shape in ((3, 5), (5, 4), (3, 4)))
        kinds = [
            (CUBLAS_COMPUTE_32F, CUDA_R_32F, "f4", CUDA_R_32F, "f4", 0.5),
            (CUBLAS_COMPUTE_64F, CUDA_R_64F, "f8", CUDA_R_64F, "f8", 1 + 2**-40),
            (CUBLAS_COMPUTE_16F, CUDA_R_16F, "f2", CUDA_R_16F, "f2", -1.25),
            (CUBLAS_COMPUTE_32I, CUDA_R_8I, "i1", CUDA_R_32I, "i4", -3),
        ]
        for kind, transa, transb, index in itertools.product(kinds, *[range(2)] * 3):
            compute, input_type, inputs, output_type, outputs, alpha = kind
            specs, flats = zip(
                stored("A", a.astype(inputs), input_type, 1, transa),
                stored("B", b.astype(inputs), input_type, 2, transb),
                stored("C", c.astype(outputs), output_type, 3),
                stored("D", np.zeros_like(c, outputs), output_type, 0),
            )
            with CublasLtRuntime() as lt, ExitStack() as stack:
                descriptors = described(
                    stack, lt, MatmulLayoutSpec(GemmShape(3, 4, 5), *specs),
                    compute_type=compute, scale_type=output_type, transa=transa, transb=transb,
                )
                found = selected(lt, descriptors, requested_algo_count=8)
                memory = [holding(stack, lt, flat) for flat in flats]
                with DeviceWorkspace(lt, found.workspace_bytes[index]) as workspace:
                    run_cublaslt_matmul(
                        lt, **descriptors, heuristic=found, algo_index=index, alpha=alpha, beta=2,
                        **{f"{name}_ptr": it.ptr for name, it in zip("abcd", memory)},
                        workspace_ptr=workspace.raw_ptr, workspace_size_bytes=workspace.size_bytes,
                    )
                result = np.frombuffer(memory[3].read(), outputs).reshape(4, 3).T
                assert (result == alpha * (a @ b) + 2 * c).all(), (kind, transa, transb)
        print(found)
        print(ctypes.c_uint64.from_address(found.algo_ptr.value).value == 0xA190)
        print(ctypes.c_size_t.from_address(found.check_result_ptr.value + 64).value)
    """
    assert lines_of(source, descriptors) == [
        "RawMatmulHeuristic(requested_algo_count=8, returned_algo_count=2, result_stride_bytes=96, "
        "workspace_limit_bytes=0, workspace_bytes=(4096, 0))",
        "True",
        "4096",
    ]


@either_library
def test_attributes_reach_the_library(descriptors):
    source = """
        spec = MatmulLayoutSpec.fp8_column_major_tn(
            m=16, n=1, k=16, a_type=CUDA_R_8F_E4M3, b_type=CUDA_R_8F_E4M3
        )
        one, minus_one = b"\\x38", b"\\xb8"
        with CublasLtRuntime() as lt, ExitStack() as stack:
            descriptors = described(stack, lt, spec)
            operation = descriptors["operation_desc"]
            print(error_of(RuntimeError, selected, lt, descriptors))
            operation.set_int32_attribute(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T)
            preference = stack.enter_context(MatmulPreference(lt))
            for limit in (4096, 4095):
                preference.set_max_workspace_bytes(limit)
                found = select_matmul_algorithm(lt, **descriptors, preference=preference)
                print(operation.transa, preference.max_workspace_bytes, *found.workspace_bytes)
            data = (one * 16 + minus_one * 240, one * 16, bytes(64))
            a, b, d = (holding(stack, lt, it) for it in data)
            pointers = dict(a_ptr=a.ptr, b_ptr=b.ptr, c_ptr=d.ptr, d_ptr=d.ptr)
            for epilogue in (CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_RELU):
                operation.set_int32_attribute(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue)
                found = selected(lt, descriptors, 0)
                run_cublaslt_matmul(lt, **descriptors, **pointers, heuristic=found)
                print(*array("f", d.read())[:2])
            for attribute in (8, 999):  # a pointer, and nothing
                print(error_of(RuntimeError, operation.set_int32_attribute, attribute, 0))
    """
    refused = "cublasLtMatmulDescSetAttribute failed: CUBLAS_STATUS_INVALID_VALUE (7)"
    assert lines_of(source, descriptors) == [
        "cuBLASLt has no algorithm for this product",
        *("1 4096 4096", "1 4095 0", "16.0 -16.0", "16.0 0.0", refused, refused),
    ]


def test_only_a_product_on_a_stream_is_left_running():
    source = """
        with CublasLtRuntime() as lt, ExitStack() as stack:
            descriptors, rest, d = small_product(stack, lt)
            run_cublaslt_matmul(lt, **descriptors, **rest)
            print(driver.stand_in_busy_stream())
            for use in (d.read, lambda: d.write(b"1"), d.destroy):
                run_cublaslt_matmul(lt, **descriptors, **rest, stream=ctypes.c_void_p(77))
                print(driver.stand_in_busy_stream(), end=" ")
                use()
                print(driver.stand_in_busy_stream())
    """
    assert lines_of(source) == ["-1", *["77 -1"] * 3]


def test_objects_end_in_any_order():
    source = """
        with CublasLtRuntime() as lt:
            idle = driver.stand_in_outstanding()
            objects = [
                MatmulDesc(lt), MatrixLayout(lt, rows=1, cols=1, ld=1), MatmulPreference(lt),
                DeviceWorkspace(lt, 4),
            ]
            for it in objects:
                it.destroy()
                assert it.ptr is None
                with it:
                    assert it.ptr.value and "already created" in error_of(RuntimeError, it.create)
                it.destroy()
                assert it.ptr is None and driver.stand_in_outstanding() == idle
            print(error_of(RuntimeError, MatmulPreference(lt).set_max_workspace_bytes, 1))
            print(error_of(RuntimeError, objects[0].set_int32_attribute, 3, 1))
            DeviceWorkspace(lt, 4).create()
            assert driver.stand_in_outstanding() == idle

            stack = ExitStack()
            descriptors, rest, d = small_product(stack, lt)
            d.destroy()
            d.create()
            print(error_of(RuntimeError, run_cublaslt_matmul, lt, **descriptors, **rest))
            stale = dict(m=1, n=1, k=1, c_ptr=rest["c_ptr"])
            print(error_of(RuntimeError, run_cublaslt_matmul, lt, **stale))
        assert driver.stand_in_outstanding() == 0 and d.ptr is None
        print(error_of(RuntimeError, d.read))
        print(error_of(RuntimeError, d.create))
        with lt:
            print(error_of(RuntimeError, selected, lt, descriptors))
            with d:
                assert d.read() == bytes(8)
        stack.close()
    """
    assert lines_of(source) == [
        "this MatmulPreference is not created; use `with` or call create()",
        "this MatmulDesc has been destroyed",
        *["this DeviceWorkspace has been destroyed"] * 2,
        "this DeviceWorkspace was destroyed when its runtime closed",
        "use CublasLtRuntime in a `with` statement",
        "this MatmulDesc was destroyed when its runtime closed",
    ]


def test_every_object_is_released_whichever_call_fails():
    source = """
        def product():
            with CublasLtRuntime() as lt, ExitStack() as stack:
                descriptors, rest, d = small_product(stack, lt)
                run_cublaslt_matmul(lt, **descriptors, **rest)
                return array("f", d.read()).tolist()

        # Memory can be freed in the caller's context, if pushing that is what fails.
        context = ctypes.c_void_p()
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        driver.cuCtxPushCurrent_v2(context)
        idle = driver.stand_in_outstanding()
        driver.stand_in_take_call_count()
        assert product() == [6, 8]
        for call in range(1, driver.stand_in_take_call_count() + 1):
            os.environ["STAND_IN_FAIL"] = str(call)
            try:
                assert product() == [6, 8]
            except RuntimeError as error:
                print(str(error).split()[0])
            assert driver.stand_in_outstanding() == idle, call
            driver.stand_in_take_call_count()
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
        driver.cuDevicePrimaryCtxRelease_v2(0)
    """
    failed = lines_of(source)
    assert (failed.count("cublasLtMatrixLayoutCreate"), failed.count("cuMemAlloc_v2")) == (4, 3)
    assert {"cublasLtMatmulPreferenceSetAttribute", "cublasLtMatmulAlgoCheck"} <= set(failed)


def test_misuse_is_named():
    source = """
        def refused(message, function, *arguments, **options):
            error = error_of(ValidationError, function, *arguments, **options)
            assert message in error, error

        with CublasRuntime() as blas, CublasLtRuntime() as lt, ExitStack() as stack:
            descriptors, rest, d = small_product(stack, lt)
            operation = descriptors["operation_desc"]
            for message, it in (
                ("CUBLAS_COMPUTE_ constants, not 0", MatmulDesc(lt, compute_type=CUDA_R_32F)),
                ("scale_type must be CUDA_R_16F", MatmulDesc(lt, scale_type=CUDA_R_8I)),
                ("transb must be 0, 1 or 2", MatmulDesc(lt, transb=3)),
                ("transa must be an integer", MatmulDesc(lt, transa="T")),
                ("rows is out of range: -1", MatrixLayout(lt, rows=-1, cols=1, ld=1)),
                ("cols must be from 1", MatrixLayout(lt, rows=1, cols=0, ld=1)),
                ("ld must be from 4", MatrixLayout(lt, rows=4, cols=1, ld=3)),
                ("data_type must be", MatrixLayout(lt, rows=1, cols=1, ld=1, data_type=68)),
                ("out of range", MatmulPreference(lt, max_workspace_bytes=-1)),
            ):
                refused(message, it.create)
                assert it.ptr is None
            refused("runtime must be a CublasLtRuntime", MatmulDesc, blas)
            refused("cuda must be", DeviceWorkspace, None, 1)
            refused("size_bytes is out of range", DeviceWorkspace, blas, -1)
            refused("has 9 bytes, but the workspace has 8", d.write, bytes(9))
            refused("must be bytes or a flat array", d.write, [1.0])
            refused("pointer mode", operation.set_int32_attribute, 2, 1)
            refused("need a pointer", operation.set_int32_attribute, 7, 4)
            refused("out of range", operation.set_int32_attribute, 15, 2**31)
            refused("from 1 to 1024", selected, lt, descriptors, requested_algo_count=0)
            refused("a_layout must be", selected, lt, {**descriptors, "a_layout": operation})

            hungry = dict(heuristic=selected(lt, descriptors))
            padded = stack.enter_context(MatrixLayout(lt, rows=2, cols=1, ld=3))
            for message, change in (
                ("op(A) is 2 by 3, op(B) is 2 by 1", dict(b_layout=padded)),
                ("so their layouts must be too", dict(c_layout=padded)),
                ("a_ptr has room for 2 elements, but its matrix takes 6", dict(a_ptr=d.ptr)),
                ("d_ptr is null", dict(d_ptr=None)),
                ("heuristic must be a RawMatmulHeuristic", dict(heuristic=None)),
                ("algo_index must be below 1", dict(algo_index=1)),
                ("is 0, but the algorithm needs 4096", hungry),
                ("workspace_ptr is null", dict(workspace_size_bytes=1)),
                ("the workspace has 8", dict(workspace_ptr=d.ptr, workspace_size_bytes=9)),
                ("transa cannot be given with operation_desc", dict(transa=1)),
                ("a_layout needs operation_desc", dict(operation_desc=None)),
                ("stream must be an integer", dict(stream="default")),
            ):
                refused(message, run_cublaslt_matmul, lt, **{**descriptors, **rest, **change})
            refused("give m, n and k", run_cublaslt_matmul, lt, [1], [1])
            refused("room for 2 elements", blas.sgemm, [1] * 3, [1], m=3, n=1, k=1, c_ptr=d.ptr)
            for scale_type, alpha in ((CUDA_R_32I, 0.5), (CUDA_R_16F, 1e5)):
                operation.set_int32_attribute(1, scale_type)
                refused("alpha must", run_cublaslt_matmul, lt, **descriptors, **rest, alpha=alpha)
            operation.set_int32_attribute(1, CUDA_R_32F)

            print(error_of(RuntimeError, DeviceWorkspace(lt, 2**60).create))
            for fault in ("none", "failed"):
                os.environ["STAND_IN_ALGORITHMS"] = fault
                print(error_of(RuntimeError, selected, lt, descriptors))
            run_cublaslt_matmul(lt, **descriptors, **rest)
            print(*array("f", d.read()))
    """
    assert lines_of(source) == [
        "cuMemAlloc_v2 failed: CUDA error 2",
        *["cuBLASLt has no algorithm for this product"] * 2,
        "6.0 8.0",
    ]


def test_specs_need_no_library():
    e4m3, e5m2 = cublas.CUDA_R_8F_E4M3, cublas.CUDA_R_8F_E5M2
    spec = MatmulLayoutSpec.fp8_column_major_tn(m=32, n=5, k=16, a_type=e4m3, b_type=e5m2)
    assert spec == MatmulLayoutSpec(
        GemmShape(m=32, n=5, k=16),
        MatrixLayoutSpec("A", rows=16, cols=32, ld=16, data_type=e4m3),
        MatrixLayoutSpec("B", rows=16, cols=5, ld=16, data_type=e5m2),
        MatrixLayoutSpec("C", rows=32, cols=5, ld=32),
        MatrixLayoutSpec("D", rows=32, cols=5, ld=32),
    )
    for name in cublas.__all__:
        if name.startswith("CUDA_"):
            MatrixLayoutSpec("A", 1, 1, 1, getattr(cublas, name)).validate()
    with pytest.raises(ValidationError, match="multiples of 16"):
        MatmulLayoutSpec.fp8_column_major_tn(m=8, n=1, k=16, a_type=e4m3, b_type=e4m3)
    with pytest.raises(ValidationError, match="n must be above 0"):
        MatmulLayoutSpec.fp32_column_major_nn(m=1, n=0, k=1)
    with pytest.raises(ValidationError, match=r"weights\.ld must be from 4"):
        MatrixLayoutSpec("weights", rows=4, cols=1, ld=2).validate()
