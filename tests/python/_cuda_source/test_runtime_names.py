"""Every name in NVIDIA's headers for the runtime works or is refused, and the driver is refused."""

import functools
import re

import pytest

import support
from support import ROOT, execute, succeeded, write
from uncuda import _kernels
from uncuda._base.paths import INCLUDE

THEIRS = ROOT / ".venv/vendor/nvidia/cu13/include"
UNUSED_MEMBER = re.compile(r"reserved\d*|pad|unused")
needs_their_headers = pytest.mark.skipif(not THEIRS.is_dir(), reason="needs NVIDIA's headers")


@functools.cache
def preprocessed(header, *flags):
    result = execute("c++", "-E", "-P", f"-I{THEIRS}", *flags, "-x", "c++", THEIRS / header)
    succeeded(result)
    return re.sub(r"__attribute__ *\(\((?:[^()]|\([^()]*\))*\)\)", "", result.stdout)


def is_refused(name):
    return bool(_kernels.scan(f"{name}()".encode(), b""))


def calls():
    """A call of each C function, with arguments of the types that NVIDIA declares."""
    pattern = r"extern [\w *]+?\b(cuda\w+)\s*\(([^()]*)\);"
    for at, (name, text) in enumerate(re.findall(pattern, preprocessed("cuda_runtime_api.h"))):
        parameters = [it.split("=")[0].strip() for it in text.split(",") if it.strip() != "void"]
        names = ", ".join(re.search(r"\w+$", it)[0] for it in parameters)
        yield name, f"void call_{at}({', '.join(parameters)}) {{ {name}({names}); }}"


def templates():
    for name in re.findall(r"cudaError_t (cuda\w+)\s*\(", preprocessed("cuda_runtime.h")):
        yield name, f"namespace {name}_ {{ using ::{name}; }}"


def enumerators():
    for kind, body in re.findall(r"enum\s+(\w+)\s*\{([^}]*)\}", preprocessed("cuda_runtime.h")):
        value = "-1"
        for entry in filter(str.strip, body.split(",")):
            name, _, given = map(str.strip, entry.partition("="))
            value = given or f"({value}) + 1"
            # The last of some is their count, which grows with each release.
            test = name if name.endswith(("Max", "Count")) and not given else f"{name} == ({value})"
            if re.match("cuda|CUDA|library", kind) and not is_refused(kind):
                yield name, f"static_assert({test});"


def members():
    nested = r"(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*"
    pattern = rf"(?:struct|union)\s+(cuda\w+)\s*\{{({nested})\}}"
    for kind, body in re.findall(pattern, preprocessed("cuda_runtime.h")):
        body = re.sub(rf"union\s*\{{({nested})\}}\s*;", r"\1", body)
        body = re.sub(rf"\{{{nested}\}}|\[[^]]*\]", " ", body)
        for words in (re.findall(r"\w+", member) for member in body.split(";")):
            if words and not UNUSED_MEMBER.fullmatch(words[-1]) and not any(map(is_refused, words)):
                yield kind, f"static_assert(sizeof({kind}::{words[-1]}) != 0);"


def macros():
    text = preprocessed("driver_types.h", "-dM")
    for name, value in re.findall(r"#define (cuda\w+) (0x[0-9a-fA-F]+|\d+)\n", text):
        yield name, f"static_assert({name} == {value});"


@needs_their_headers
def test_each_name_of_the_runtime_is_there_or_is_refused(tmp_path):
    lines = ["#include <cuda_runtime.h>"]
    least = {calls: 200, templates: 200, enumerators: 500, members: 250, macros: 40}
    for names, count in least.items():
        found = dict.fromkeys(line for name, line in names() if not is_refused(name))
        assert len(found) > count, names
        lines += found
    source = write(tmp_path / "names.cpp", "\n".join(lines))
    # Linking shows that the engine has each function.
    library = ["-shared", "-Xlinker", "--no-undefined", "-o", tmp_path / "names.so"]
    succeeded(support.uncuda("nvcc", source, *library))


@needs_their_headers
def test_each_call_of_the_driver_is_refused():
    names = set(re.findall(r"CUresult\s+(cu\w+)\s*\(", preprocessed("cuda.h")))
    assert len(names) > 400
    assert sorted(name for name in names if not is_refused(name)) == []


def test_no_call_is_both_declared_and_refused():
    text = "".join(path.read_text() for path in (INCLUDE / "uncuda/cuda").rglob("*.h"))
    names = re.findall(r"UNCUDA_CALL\(\s*(cuda\w+)", text)
    assert len(names) > 150
    assert list(filter(is_refused, names)) == []


INTRINSICS = """crt/device_functions.h crt/device_double_functions.h crt/math_functions.h
    crt/sm_80_rt.h device_atomic_functions.h sm_20_intrinsics.h sm_30_intrinsics.h
    sm_32_intrinsics.h sm_60_atomic_functions.h sm_61_intrinsics.h cuda_fp16.h cuda_bf16.h
    cuda_fp8.h"""
# These are refused once a compiler misses them.
NOT_DECLARED = r"__(shfl(_up|_down|_xor)?|ballot|any|all)|\w*(e8m0|ue5m3)\w*"


@needs_their_headers
def test_every_documented_intrinsic_is_declared(tmp_path):
    theirs = "".join((THEIRS / header).read_text() for header in INTRINSICS.split())
    declarations = re.findall(r"\\ingroup (?:[^*]|\*(?!/))*\*/([^;]*);", theirs)
    names = {
        re.findall(r"(\w+)\s*\([^()]*\)[\w\s]*$", it)[0]
        for it in declarations
        if re.search(r"\w\s*\([^()]*\)[\w\s]*$", it) and not re.search(r"[{}]|operator", it)
    }
    assert len(names) > 700
    uses = [
        f"namespace uses {{ using ::{name}; }}"
        for name in sorted(names)
        if not re.fullmatch(NOT_DECLARED, name)
    ]
    write(tmp_path / "a.cu", "\n".join(["#include <cuda_fp8.h>", *uses]))
    succeeded(support.uncuda("nvcc", "-c", "a.cu", cwd=tmp_path))
