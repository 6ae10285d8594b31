"""What the programs in tests/kernels/programs cannot show of cuBLAS, cuRAND and textures."""

import re
import shutil

import pytest

import support
from support import ROOT, execute, succeeded, write
from uncuda import _kernels
from uncuda._base.paths import INCLUDE, LIBRARIES

THEIRS = ROOT / ".venv/vendor/nvidia/cu13/include"
# Those of cuBLASLt's that serve only refused calls, or that CUDA 13 added for them.
LEFT_OUT = re.compile(
    r"CUBLASLT_(MATMUL_(TILE|STAGES|INNER)|CLUSTER|ALGO|POINTER_MODE_MASK|INTEGER_WIDTH)"
    r"|CUBLASLT_.*(GROUPED|RESERVED|_END|EMULATION|INVARIANCE|A_BATCH_STRIDE|EQUALS|PER_BATCH"
    r"|UE5M3|_MN_)"
)
HEADERS = {"cublas_v2.h": 500, "cublasLt.h": 600, "curand.h": 50}


def is_refused(name):
    return bool(_kernels.scan(f"{name}()".encode(), b""))


def uses(text):
    """A call of each function with NVIDIA's types, and a test of each enumerator's value."""
    declared = r"(?:Status_t|size_t|char\*|void|unsigned)\s+(cu(?:blas|rand)\w+)\s*\(([^()]*)\)\s*;"
    for name, listed in re.findall(declared, text):
        if not is_refused(name) and not name.endswith("_internal"):
            parameters = [it for it in listed.split(",") if it.strip() not in ("", "void")]
            names = ", ".join(re.search(r"(\w+)(\[\])?\s*$", it)[1] for it in parameters)
            yield f"void call_{name}({listed}) {{ {name}({names}); }}"
    for body in re.findall(r"enum\s*\w*\s*\{(\s*CU(?:BLAS|RAND)[^}]*)\}", text):
        value = "-1"
        for entry in filter(str.strip, body.split(",")):
            name, _, given = map(str.strip, entry.partition("="))
            value = given or f"({value}) + 1"
            # The methods are for refused calls.
            if not LEFT_OUT.match(name) and "CURAND_CHOOSE_BEST" not in body:
                yield f"static_assert({name} == int({value}));"


@pytest.mark.parametrize("header", HEADERS)
def test_each_name_is_there_or_is_refused(header, tmp_path):
    if not (THEIRS / header).exists():
        pytest.skip("needs NVIDIA's headers")
    theirs = execute("c++", "-E", "-P", f"-I{THEIRS}", "-x", "c++", THEIRS / header)
    succeeded(theirs)
    lines = list(uses(theirs.stdout))
    assert len(lines) > HEADERS[header]
    source = write(tmp_path / "names.cpp", "\n".join([f"#include <{header}>", *lines]))
    # Linking shows that the engine has each function.
    library = ["-shared", "-Xlinker", "--no-undefined", "-o", tmp_path / "names.so"]
    succeeded(support.uncuda("nvcc", source, *library))


@pytest.mark.parametrize(
    ("line", "feature"),
    [
        ("void f() { cublasStbsv(0); }", "a banded or packed matrix (cublasStbsv)"),
        ("#include <cublas.h>", "cuBLAS's legacy interface"),
        ("#include <curand_mtgp32_host.h>", "cuRAND's MTGP32"),
        ("texture<float> t; void f() { cudaBindTexture(0, t, 0); }", "a texture or surface ref"),
    ],
)
def test_a_refusal_has_its_place_and_a_way_out(line, feature, tmp_path):
    write(tmp_path / "a.cu", f"#include <cublas_v2.h>\n{line}\n")
    result = support.uncuda("nvcc", "-c", "a.cu", cwd=tmp_path)
    assert result.returncode == 1
    assert re.fullmatch(rf"a.cu:2: error: {re.escape(feature)}.* virtual GPU; .+\n", result.stderr)


SOLVES_IN_C = r"""
    #define D 64
    #define S 128
    #include <cublas_v2.h>
    #include <curand.h>
    #include <stdio.h>

    int main(void) {
      const float a[] = {2, 1, 0, 4}, b[] = {1, 2, 3, 4}, one = 1, none = 0;
      float c[4];
      cublasHandle_t blas;
      curandGenerator_t generator;
      cublasCreate(&blas);
      cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 2, &one, a, 2, b, 2, &none, c, 2);
      printf("%g %g %g %g\n", c[0], c[1], c[2], c[3]);
      cublasStrsm(blas, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T,
                  CUBLAS_DIAG_NON_UNIT, 2, 2, &one, a, 2, c, 2);
      printf("%g %g %g %g\n", c[0], c[1], c[2], c[3]);
      printf("%d\n", curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_MTGP32));
    }
"""


def test_a_c_program_is_right_with_a_blas_and_without(tmp_path):
    source, program = write(tmp_path / "solves.c", SOLVES_IN_C), tmp_path / "solves"
    flags = ["-std=c99", "-Wall", "-Werror", f"-I{INCLUDE}/uncuda/cuda", f"-L{LIBRARIES}"]
    succeeded(execute("cc", source, *flags, "-luncuda_kernels", "-o", program))
    # This copy has no NumPy beside it, and the system's BLAS is hidden by empty libraries.
    alone = tmp_path / "uncuda/lib"
    alone.mkdir(parents=True)
    for name in ("libuncuda_kernels.so", "libuncuda_tasks.so"):
        shutil.copy(LIBRARIES / name, alone)
    for name in ("libopenblas.so.0", "libmkl_rt.so.2", "libblas.so.3"):
        succeeded(execute("cc", "-shared", "-x", "c", "/dev/null", "-o", alone / name))
    for folder in (LIBRARIES, alone):
        result = execute(program, LD_LIBRARY_PATH=str(folder))
        assert result.stdout.splitlines() == ["4 8 10 16", "1 2 3 4", "103"]
        assert result.stderr.count("cuBLAS will be slow") == (folder == alone)
        assert "CURAND_RNG_PSEUDO_MTGP32 cannot run on the virtual GPU; " in result.stderr
