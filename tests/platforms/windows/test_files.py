"""`check`, `port` and `error`, with Windows's paths, line ends and encodings."""

import json
import os
import subprocess
from importlib.metadata import files

import pytest

from support import UNCUDA, environment, succeeded, uncuda, write

NAME = "größe 模型"
SOURCE = b"import torch\r\n\r\nx = torch.ones(1).cuda()\r\n"


@pytest.fixture
def project(tmp_path):
    (tmp_path / NAME).mkdir()
    (tmp_path / NAME / "train.py").write_bytes(SOURCE)
    return tmp_path


def raw(*words, **options):
    command = [UNCUDA, *map(str, words)]
    return subprocess.run(command, env=environment(), capture_output=True, **options)


def test_check_prints_any_name_to_a_pipe(project):
    result = raw("check", project)
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"train.py" in result.stdout and b"On cpu" in result.stdout


def test_wildcards_are_expanded(project):
    write(project / NAME / "other[1].py", "import torch; torch.cuda.init()")
    report = json.loads(succeeded(uncuda("check", "--json", f"{NAME}\\*.py", cwd=project)))
    assert [os.path.basename(each["file"]) for each in report["files"]] == [
        "other[1].py",
        "train.py",
    ]
    assert raw("check", "*.none", cwd=project).returncode == 2


def test_check_judges_cuda_sources_for_the_virtual_gpu(tmp_path):
    (tmp_path / "good.cu").write_bytes(b"__global__ void k(int* x) {\r\n  *x = 1;\r\n}\r\n")
    (tmp_path / "bad.cu").write_bytes(b"// k\r\n#include <cudnn.h>\r\n")
    assert raw("check", "--strict", "--backend", "sim", tmp_path / "good.cu").returncode == 0
    bad = raw("check", "--strict", "--backend", "sim", tmp_path / "bad.cu")
    assert bad.returncode == 1 and b"cuDNN" in bad.stdout


def test_port_keeps_crlf(project):
    patch = raw("port", ".", cwd=project).stdout
    assert b'/train.py"\n+++' in patch and b"\r\r" not in patch and b".cuda()\r\n" in patch
    assert raw("port", "--write", project).returncode == 0
    ported = (project / NAME / "train.py").read_bytes()
    assert b".cuda()" not in ported and ported.count(b"\n") == ported.count(b"\r\n")
    assert (project / NAME / "train.py.bak").read_bytes() == SOURCE


def test_a_file_on_another_drive(project):
    here = os.getcwd()
    if os.path.splitdrive(here)[0] == project.drive:
        pytest.skip("the tests and their temporary files are on one drive")
    document = json.loads(succeeded(uncuda("check", "--format", "sarif", project)))
    (location,) = document["runs"][0]["results"][0]["locations"]
    uri = location["physicalLocation"]["artifactLocation"]["uri"]
    assert uri == (project / NAME / "train.py").as_uri()
    assert raw("port", project).stdout.startswith(b'--- "a/' + project.parts[1].encode())


def test_many_files_are_checked_by_spawned_workers(tmp_path):
    for number in range(40):
        (tmp_path / f"{number}.py").write_bytes(SOURCE)
    assert "in 40 files" in succeeded(uncuda("check", tmp_path))


def test_a_closed_pipe_gives_no_traceback(project):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([UNCUDA, "check", project], env=environment(), **pipes) as command:
        command.stdout.close()
        assert (command.stderr.read(), command.wait()) == (b"", 141)


def test_error_explains_a_log(tmp_path):
    log = write(tmp_path / f"{NAME}.log", "RuntimeError: CUDA error: out of memory\n")
    assert "cudaErrorMemoryAllocation" in succeeded(uncuda("error", stdin=log.read_text()))


def test_no_binary_needs_mingws_libraries():
    binaries = [file for file in files("uncuda") if file.suffix in (".pyd", ".dll", ".exe")]
    assert len(binaries) > 3
    for file in binaries:
        for name in (b"libstdc++-6.dll", b"libgcc_s_seh-1.dll", b"libwinpthread-1.dll"):
            assert name not in file.read_binary(), file
