"""The cache of the compiled device. A stand-in compiler hands out the real library."""

import io
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import UNCUDA, environment, python, run, stand_in, succeeded, uncuda, write
from uncuda._base import paths, progress
from uncuda._build import against_torch, compilers, parts
from uncuda.exceptions import BuildError

USE = "import torch; print(torch.ones(1).cuda().cpu().is_cuda)"


@pytest.fixture(scope="module")
def real_libraries():
    return succeeded(uncuda("build")).splitlines()


@pytest.fixture
def variables(tmp_path, real_libraries):
    real_library, real_half = real_libraries
    compiler = write(
        tmp_path / "compiler",
        f"""\
        #!/bin/sh
        for output; do :; done
        case "$*" in *-shared*)
            case "$output" in */half-*) exec cp '{real_half}' "$output"; esac
            echo link >> '{tmp_path}/links'
            test -z "$FAIL" || {{ echo 'error: planted' >&2; exit 1; }}
            head -c 1000 '{real_library}' > "$output"
            sleep "${{LINK_SECONDS:-0}}"
            cp '{real_library}' "$output"
        esac
        """,
    )
    compiler.chmod(0o755)
    return {"CXX": compiler, "UNCUDA_CACHE_DIR": tmp_path / "cache"}


def copy_cache(libraries, tmp_path):
    (cache := tmp_path / "cache").mkdir(mode=0o700)
    for library in libraries:
        shutil.copy(Path(library).with_suffix(".json"), cache)
    return [shutil.copy(library, cache) for library in libraries]


def links(tmp_path):
    return (tmp_path / "links").read_text().count("link")


def test_four_ranks_build_once(tmp_path, variables):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: run(USE, LINK_SECONDS=2, **variables), range(4)))
    assert [succeeded(result) for result in results] == ["False"] * 4
    assert (
        links(tmp_path)
        == sum("compiling the virtual GPU" in result.stderr for result in results)
        == 1
    )


def test_killed_build_leaves_nothing_that_gets_loaded(tmp_path, variables):
    slow = environment(LINK_SECONDS=300, **variables)
    with subprocess.Popen([UNCUDA, "build"], env=slow, start_new_session=True) as build:
        while build.poll() is None and not list(tmp_path.glob("cache/*/sim-*.so")):
            time.sleep(0.05)
        os.killpg(build.pid, signal.SIGKILL)
    assert succeeded(run(USE, **variables)) == "False"
    left = (path for path in (tmp_path / "cache").iterdir() if "toolkit-" not in path.name)
    assert {path.suffix for path in left} == {".json", ".lock", ".so"}


def test_libraries_that_were_cut_short_are_built_again(tmp_path, variables, real_libraries):
    for library, size in zip(copy_cache(real_libraries, tmp_path), (100_000, 0)):
        os.truncate(library, size)
    result = run(USE, **variables)
    assert succeeded(result) == "False" and result.stderr.count("compiling the") == 2
    assert links(tmp_path) == 1


def test_choosing_a_back_end_compiles_nothing(tmp_path, variables):
    source = "from uncuda._activation.choice import choose; print(choose(None).record.backend)"
    assert succeeded(python(source, **variables)) == "Backend.SIM"
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("part", parts.PARTS)
def test_the_key_covers_every_file_of_ours_that_is_read(part):
    sources = [path for path in parts.sources_of(part) if path.suffix == ".cpp"]
    folders = [f"-I{folder}" for folder in (paths.SOURCES, paths.INCLUDE)]
    rules = compilers.run(["-std=c++20", "-MM", "-MG", *folders, *map(str, sources)]).stdout
    read = {Path(word) for word in rules.decode().split() if word.startswith(str(paths.PREFIX))}
    covered = set(parts.sources_of(part))
    assert read <= covered and all(path.match("vectors_*.h") for path in covered - read)


@pytest.mark.parametrize("on_terminal", [True, False])
def test_a_long_wait_shows_progress(monkeypatch, on_terminal):
    stderr = type("Stderr", (io.StringIO,), {"isatty": lambda self: on_terminal})()
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setattr(progress, "_REMINDER_EVERY_S", 1)
    with progress.long_wait("compiling", 2, "done", shown=True) as tell:
        time.sleep(1.1)
        tell(1)
    assert "1/2 done" in stderr.getvalue() and ("\r" in stderr.getvalue()) == on_terminal


@pytest.mark.parametrize("opened", [".", "cache", "cache/sim-*.so"])
def test_cache_that_others_can_write_to_is_refused(tmp_path, variables, real_libraries, opened):
    copy_cache(real_libraries, tmp_path)
    (tmp_path if opened == "." else next(tmp_path.glob(opened))).chmod(0o777)
    result = run(USE, **variables)
    assert (result.returncode, result.stdout) == (1, "")
    assert "SecurityError" in result.stderr and "Traceback" not in result.stderr


def test_failed_build_falls_back_and_is_not_repeated(tmp_path, variables):
    for _ in range(2):
        result = run(USE, "--quiet", FAIL=1, **variables)
        assert succeeded(result) == "True"
        assert "error: planted" in result.stderr and "makes no copy" in result.stderr
    assert links(tmp_path) == 1
    succeeded(uncuda("build", **variables))


def test_sim_that_was_asked_for_is_never_swapped_for_the_cpu(tmp_path):
    result = run(USE, "--gpu", "t4", CXX="no-such-compiler", UNCUDA_CACHE_DIR=tmp_path)
    assert result.returncode == 1
    assert "BackendNotFoundError" in result.stderr and "no-such-compiler" in result.stderr


def test_adapter_with_no_device_keeps_its_slot():
    result = run(USE, STAND_IN_DEVICES=1, MLU_VISIBLE_DEVICES="9", **stand_in("mlu"))
    assert succeeded(result) == "True" and "'mlu' has taken it" in result.stderr
    assert succeeded(run(USE, "--backend", "sim", **stand_in("mlu"))) == "False"


def test_conda_layout(tmp_path):
    package = tmp_path / "lib" / f"python3.{sys.version_info.minor}" / "site-packages" / "torch"
    with pytest.raises(BuildError, match=r"Tensor\.h"):
        against_torch.torch_folders(package, tmp_path)
    write(tmp_path / "include/ATen/core/Tensor.h", "")
    write(tmp_path / "lib/libtorch_cpu.so", "")
    includes, libraries = against_torch.torch_folders(package, tmp_path)
    assert (includes[0], libraries) == (tmp_path / "include", tmp_path / "lib")
