"""`uncuda error`, and the line that follows an uncaught error."""

import ctypes
import gzip
import io
import json
import re
import subprocess
import sys

import pytest

from support import ROOT, execute, run, succeeded, uncuda
from uncuda import _probe
from uncuda._activation import explain
from uncuda._cli import main

CUDA = ROOT / ".venv/vendor/nvidia/cu13"
LOG = """\
step 700 error 0.35 tokens 507015 \u4e0a
RuntimeError: \x1b[1;31mCUDA error:\x1b[0m device-side assert triggered
ACL stream synchronize failed, error code:507018
CUDA error: device-side assert triggered"""


def table(key):
    return [code for code in _probe.error_codes() if code["table"] == key]


def names(codes):
    return [code["name"] for code in codes]


@pytest.fixture
def error(monkeypatch, capsys):
    """Runs `uncuda error` in this process."""

    def command(*words, log=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(log)))
        status = main(["error", *map(str, words)])
        return subprocess.CompletedProcess(words, status, *capsys.readouterr())

    return command


@pytest.mark.parametrize(
    ("key", "header"),
    [("cuda-runtime", "driver_types.h"), ("cuda-driver", "cuda.h"), ("cublas", "cublas_api.h")],
)
def test_names_and_numbers_are_those_of_nvidias_headers(key, header):
    text = (CUDA / "include" / header).read_text(errors="replace")
    declared = {name: int(value) for name, value in re.findall(r"(\w+)\s*=\s*(\d+)\b", text)}
    ours = {code["name"]: code["number"] for code in table(key)}
    assert len(ours) >= 10 and ours.items() <= declared.items()


def test_messages_are_those_of_the_real_cuda_runtime():
    message_of = ctypes.CDLL(CUDA / "lib/libcudart.so.13").cudaGetErrorString
    message_of.restype = ctypes.c_char_p
    for code in table("cuda-runtime")[1:]:
        printed = b"CUDA error: " + message_of(code["number"])
        assert [found["message"] for found in _probe.scan_log([printed])] == [code["message"]]


def test_names_and_numbers_are_those_of_the_real_hip():
    ask = """import ctypes, sys
name_of = ctypes.CDLL("libamdhip64.so.5").hipGetErrorName
name_of.restype = ctypes.c_char_p
print(*(name_of(int(number)).decode() for number in sys.argv[1:]))"""
    codes = table("hip")
    result = execute(sys.executable, "-c", ask, *(code["number"] for code in codes))
    assert succeeded(result).split() == names(codes)


def test_every_code_is_explained_and_found_by_its_name():
    codes = _probe.error_codes()
    assert len({(code["table"], code["number"]) for code in codes}) == len(codes)
    for code in codes:
        assert all(code[field] for field in ("meaning", "cause", "fix", "source"))
        assert "{" not in code["fix"]
        if code["name"]:
            assert _probe.look_up_error(code["name"].lower().encode()) == [code]
    assert not any(re.search("CUDA|nvidia", code["fix"]) for code in table("hip"))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("507035", ["ACL_ERROR_RT_VECTOR_CORE_EXCEPTION"]),
        (
            " 0x2bc,",
            ["cudaErrorIllegalAddress", "CUDA_ERROR_ILLEGAL_ADDRESS", "hipErrorIllegalAddress"],
        ),
        ("`cudaErrorAssert'", ["cudaErrorAssert"]),
        ("misaligned address", ["cudaErrorMisalignedAddress", "CUDA_ERROR_MISALIGNED_ADDRESS"]),
        ("CUDA error: out of memory", ["cudaErrorMemoryAllocation"]),
        *((unknown, []) for unknown in ("", "-1", "99999", "9" * 30, "ERR55555", "cudaErrorNo")),
    ],
)
def test_a_query_is_a_number_a_name_or_a_message(query, expected):
    assert names(_probe.look_up_error(query.encode())) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling", "CUBLAS_STATUS_ALLOC_FAILED"),
        ("cuda runtime error (710) : device-side assert triggered", "cudaErrorAssert"),
        (
            "CUDA error: operation not permitted when stream is capturing",
            "cudaErrorStreamCaptureUnsupported",
        ),
        ("Triton Error [CUDA]: invalid argument", "CUDA_ERROR_INVALID_VALUE"),
        ("HIP error: no ROCm-capable device is detected", "hipErrorNoDevice"),
        ("NCCL WARN Cuda failure 'out of memory'", "cudaErrorMemoryAllocation"),
        ("error from cudaGetDeviceCount(). Error 803: system has", "cudaErrorSystemDriverMismatch"),
        ("NPU function error: call failed, error code is 507015.", "ACL_ERROR_RT_AICORE_EXCEPTION"),
        ("failed, runtime result = 107002[FUNC:Report]", "ACL_ERROR_RT_CONTEXT_NULL"),
        ("NPU out of memory. Tried to allocate 2 GiB", "ACL_ERROR_RT_MEMORY_ALLOCATION"),
        ("[ERROR] (PID:700, Device:0, RankID:-1) ERR99999 UNKNOWN", "ERR99999"),
    ],
)
def test_a_log_line_is_recognised(line, expected):
    assert names(_probe.scan_log([line.encode()])) == [expected]


@pytest.mark.parametrize(
    "line",
    [
        "step 507015: error 700, cuda:1",
        "CUDA error at kernel.cu:700",
        "CUDA error: 2026-01-02",
        "CUDA error: 1.5e-3; CUDA errors: 2; CUDA error 0; CUBLAS_STATUS_SUCCESS",
        "bad input, error code 100000",
        "error code 5070150, XERR99999, chip error 2",
        "failed tests: 0, result = 507015",
    ],
)
def test_other_numbers_are_not_codes(line):
    assert _probe.scan_log([line.encode()]) == []


def test_a_log_may_be_cut_anywhere_and_have_endless_lines():
    data = LOG.encode()
    assert _probe.scan_log(data[at : at + 1] for at in range(len(data))) == _probe.scan_log([data])
    error = b"\x1b[31mCUDA error: operation not permitted when stream is capturing"
    for cut in range(len(error)):
        pieces = [b"50%|#\r" * 12000 + error[:cut], error[cut:] + b"\r" * 70000, b"\n"]
        (found,) = _probe.scan_log(pieces)
        assert (found["number"], found["line_count"]) == (900, 1)


@pytest.mark.parametrize(
    "data",
    [
        LOG.replace(" ", "\xa0").encode("utf-8-sig"),
        LOG.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + LOG).encode("utf-32-be") + b"\0",
        LOG.replace("\u4e0a", "").encode("utf-16-be"),
        bytes(range(11, 256)) + b"\0" + LOG.encode("gbk"),
    ],
    ids=["bom", "powershell", "cut", "unmarked", "junk"],
)
def test_a_log_is_read_however_it_was_saved(error, data):
    matches = json.loads(error("--json", log=data).stdout)["matches"]
    found = [(match["number"], match["first_line"], match["line_count"]) for match in matches]
    assert found == [(710, 2, 2), (507018, 3, 1)]
    assert matches[0]["excerpt"] == "RuntimeError: CUDA error: device-side assert triggered"


def test_the_command_says_when_a_number_is_ambiguous(error):
    printed = succeeded(error(3))
    assert "ambiguous" in printed and "cuBLAS 3 (CUBLAS_STATUS_ALLOC_FAILED)" in printed
    assert not json.loads(error(700, "--json").stdout)["ambiguous"]


def test_the_command_fails_when_it_has_no_answer(error):
    for result in (error(123456), uncuda("error", stdin="all is well")):
        assert result.returncode == 1 and "uncuda doctor --full" in result.stdout
    result = error(__file__)
    assert result.returncode == 2 and "uncuda error <" in result.stderr
    result = error(log=gzip.compress(LOG.encode()))
    assert result.returncode == 2 and "zcat" in result.stderr


def test_an_uncaught_error_gets_one_line_for_its_most_telling_code():
    result = run("raise KeyError('ERR00100; ACL error code is 507015')", "--backend", "cpu")
    *_, raised, line = result.stderr.splitlines()
    assert result.returncode == 1 and raised.startswith("KeyError")
    assert line.startswith("uncuda: Ascend runtime 507015 (ACL_ERROR_RT_AICORE_EXCEPTION): ")


def test_the_virtual_gpus_own_errors_get_no_advice(sim, capsys):
    import torch

    for refused in (
        lambda: torch.ones(1, device="cuda:9"),
        lambda: torch.empty(2**40, device="cuda"),
    ):
        with pytest.raises(RuntimeError, match="CUDA") as caught:
            refused()
        capsys.readouterr()
        explain.explain(caught.value)
        assert capsys.readouterr().err == ""
    explain.explain(RuntimeError("CUDA error: device-side assert triggered"))
    assert "cudaErrorAssert" in capsys.readouterr().err
