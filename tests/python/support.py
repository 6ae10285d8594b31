"""Running the real command, and real Python processes, from tests."""

import functools
import json
import os
import socket
import subprocess
import sys
import sysconfig
import textwrap
from importlib import metadata
from pathlib import Path

import pytest
from packaging.version import Version

ROOT = Path(__file__).parents[2]
TORCH_RELEASE = Version(metadata.version("torch")).release[:2]
ASCEND = Path(sys.prefix, "ascend")
UNCUDA = str(Path(sysconfig.get_path("scripts"), "uncuda"))
CACHE = os.environ.get("UNCUDA_CACHE_DIR", "")
TIME_LIMIT_S = 400
#: The ways to build CUDA source, by their variables.
WAYS = {"loops": {}, "fibers": {"UNCUDA_SPLIT_KERNELS": "no"}, "no-clang": {"UNCUDA_CLANG": "none"}}
PROGRAMS = sorted(path.stem for path in (ROOT / "tests" / "programs").glob("*.py"))
if TORCH_RELEASE >= (2, 16):  # It has no `torch.jit.script`.
    PROGRAMS.remove("torchscript_function")
# Each needs to tell a GPU tensor from a host tensor; see docs/reference/backends.md.
LIMITS_OF_CPU = (
    "copy_semantics",
    "data_parallel",
    "device_equality",
    "strict_memory_allocated_delta",
    "strict_mixed_device_op",
    "strict_numpy_needs_cpu",
)


def environment(**variables):
    ours = ("UNCUDA_", "_UNCUDA_", "ASCEND_", "CUDA_VISIBLE")
    variables = {"UNCUDA_CACHE_DIR": CACHE, **variables}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return {**inherited, "OMP_NUM_THREADS": "1", **{k: str(v) for k, v in variables.items()}}


def execute(*command, cwd=None, stdin="", **variables):
    return subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=environment(**variables),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=TIME_LIMIT_S,
    )


def uncuda(*words, **options):
    return execute(UNCUDA, *words, **options)


def python(source, **options):
    return execute(sys.executable, "-c", textwrap.dedent(source), **options)


def run(source, *flags, **options):
    return uncuda("run", *flags, "-c", textwrap.dedent(source), **options)


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source), encoding="utf-8", newline="")
    return path


def stand_in(vendor):
    """The variables that install a stand-in for the vendor's adapter.

    Ascend's is the real adapter, over tests/mock_cann.
    """
    if vendor == "npu":
        if TORCH_RELEASE >= (2, 16) and not ASCEND.exists():
            pytest.skip("each torch_npu needs its own release of torch, and 2.16 has none yet")
        assert (ASCEND / ".mock").exists(), "build the mock first: make .venv/ascend/.mock"
        return {
            "PYTHONPATH": str(ASCEND / "site"),
            "LD_LIBRARY_PATH": str(ASCEND / "cann" / "lib64"),
            "ASCEND_HOME_PATH": str(ASCEND / "cann"),
            "ASCEND_OPP_PATH": str(ASCEND / "cann" / "opp"),
        }
    folder = ROOT / "tests" / "stand_ins"
    return {"PYTHONPATH": os.pathsep.join([str(folder), str(folder / vendor)])}


def on_backend(backend, gpus=1):
    """The flags and variables that select it. A vendor's back end is its stand-in."""
    if backend in ("sim", "cpu"):
        return ["--gpus", str(gpus)] if backend == "sim" else ["--backend", backend], {}
    return ["--backend", backend], {**stand_in(backend), "STAND_IN_DEVICES": gpus}


def torchrun(backend, *program):
    """Two ranks on this host."""
    flags, variables = on_backend(backend, gpus=2)
    launcher = ("torchrun", "--standalone", "--nproc-per-node", 2)
    return uncuda("run", *flags, *launcher, *program, **variables)


@functools.cache
def _fork_server(backend, gpus, rebinds):
    """It ends with this process, which holds its stdin."""
    flags, variables = on_backend(backend, gpus) if backend else ([], {})
    if not rebinds:
        variables["PYTHONPATH"] = ROOT / "tests" / "stand_ins" / "no_rebinding"
    launcher = [UNCUDA, "run", *flags] if backend else [sys.executable]
    return subprocess.Popen(
        [*launcher, Path(__file__).with_name("fork_server.py")],
        env=environment(**variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _as_torchrun_would(ranks):
    with socket.create_server(("127.0.0.1", 0)) as free:
        common = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free.getsockname()[1]}
    common.update(WORLD_SIZE=ranks, LOCAL_WORLD_SIZE=ranks)
    return [{**common, "RANK": rank, "LOCAL_RANK": rank} for rank in range(ranks)]


def forked(backend, *words, ranks=1, cwd=None, rebinds=True, **variables):
    """Run a script in forks of an `uncuda run` that has already imported torch.

    That saves seconds, for a test that is not about how a program starts or ends. With no back
    end, it is plain Python. Unless it `rebinds`, uncuda finds torch as on Windows and macOS.
    """
    server = _fork_server(backend, 1 if backend == "cpu" else ranks, rebinds)
    processes = _as_torchrun_would(ranks) if ranks > 1 else [{}]
    request = {
        "words": [str(word) for word in words],
        "cwd": cwd and str(cwd),
        "processes": [{k: str(v) for k, v in {**own, **variables}.items()} for own in processes],
        "time_limit_s": TIME_LIMIT_S,
    }
    print(json.dumps(request), file=server.stdin, flush=True)
    return subprocess.CompletedProcess(words, *json.loads(server.stdout.readline()))


def as_module(name, expression, **scope):
    """Evaluate an expression as code of the named module would."""
    return eval(expression, {"__name__": name, **scope})


def build_example(source, folder):
    """Build a CMake project against the installed package."""
    prefix = succeeded(uncuda("info", "--cmake-prefix"))
    succeeded(execute("cmake", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}"))
    succeeded(execute("cmake", "--build", folder))
    return folder
