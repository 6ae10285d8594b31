"""How many compilers run, and that none is left behind. The compilers are shell scripts."""

import functools
import os
import select
import signal
import subprocess
import sys

import pytest

from support import TIME_LIMIT_S, environment, write
from uncuda._build import compilers
from uncuda.exceptions import BuildError


def compiler(folder, script):
    path = write(folder / "compiler", f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


def test_arguments_output_and_status_pass_through(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", compiler(tmp_path, 'printf "[%s]" "$@"; cat; echo bad >&2; exit 3'))
    result = compilers.run(["a b", "$HOME", "", "'"])
    assert (result.returncode, result.stdout, result.stderr) == (3, b"[a b][$HOME][][']", b"bad\n")


@pytest.mark.parametrize("jobs", [1, 3])
def test_max_jobs_is_how_many_run_at_once(tmp_path, monkeypatch, jobs):
    """Each waits until enough have started, and counts those that are running."""
    script = f"""
        touch started-$1 running-$1
        until [ $(ls started-* | wc -l) -ge {jobs} ]; do sleep 0.01; done
        sleep 0.05; ls running-* 2>/dev/null | wc -l; rm running-$1"""
    monkeypatch.setenv("CXX", compiler(tmp_path, script))
    monkeypatch.setenv("MAX_JOBS", str(jobs))
    runs = [functools.partial(compilers.run, [str(job)], tmp_path) for job in range(6)]
    assert max(int(result.stdout) for result in compilers.in_parallel(runs)) <= jobs


@pytest.fixture
def endless(tmp_path):
    """A compiler whose child, like cc1plus, holds a pipe open for as long as it lives."""
    os.mkfifo(tmp_path / "pipe")
    script = f"""case "$*" in *-dM*) exit; esac
        (echo started; sleep {2 * TIME_LIMIT_S}) > '{tmp_path}/pipe'; exit"""
    pipe = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)

    def read():
        assert select.select([pipe], [], [], TIME_LIMIT_S)[0]
        return os.read(pipe, 100)

    yield compiler(tmp_path, script), read
    os.close(pipe)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.parametrize(
    "program",
    [
        ["-m", "uncuda", "nvcc", "-c", "a.cu"],
        ["-c", "from uncuda import tasks; tasks.compile_orchestration('')"],
    ],
    ids=["nvcc", "tasks"],
)
def test_a_signal_stops_the_compiler_too(tmp_path, endless, program, name):
    path, read = endless
    write(tmp_path / "a.cu", "")
    variables = environment(CXX=path, UNCUDA_CACHE_DIR=tmp_path / "cache", TMPDIR=tmp_path)
    with subprocess.Popen(
        [sys.executable, *program], cwd=tmp_path, env=variables, stderr=subprocess.DEVNULL
    ) as process:
        assert read() == b"started\n"
        process.send_signal(getattr(signal, name))
        assert read() == b""
    assert process.returncode != 0


@pytest.mark.parametrize("on_sigterm", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_failure_stops_the_other_compilers(endless, monkeypatch, request, on_sigterm):
    previous = signal.signal(signal.SIGTERM, on_sigterm)
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, previous))
    path, read = endless
    monkeypatch.setenv("CXX", path)
    monkeypatch.setenv("MAX_JOBS", "2")

    def fail():
        raise BuildError(read().decode())

    with pytest.raises(BuildError, match="started"):
        compilers.in_parallel([fail, lambda: compilers.run([])])
    assert read() == b""
