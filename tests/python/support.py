"""Running the real command, and real Python processes, from tests."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
UNCUDA = str(Path(sys.executable).parent / "uncuda")
CACHE = os.environ.get("UNCUDA_CACHE_DIR", "")
TIME_LIMIT_S = 400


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
    path.write_text(textwrap.dedent(source))
    return path


def stand_in(vendor):
    """The variables that install a stand-in for the vendor's adapter."""
    folder = ROOT / "tests" / "stand_ins"
    return {"PYTHONPATH": os.pathsep.join([str(folder), str(folder / vendor)])}


def torchrun(backend, *program, **variables):
    """Two ranks on this host. A vendor's back end is its stand-in."""
    device = ["--gpus", 2] if backend == "sim" else ["--backend", backend]
    if backend not in ("sim", "cpu"):
        variables.update(stand_in(backend), STAND_IN_DEVICES=2)
    launcher = ("torchrun", "--standalone", "--nproc-per-node", 2)
    return uncuda("run", *device, *launcher, *program, **variables)


def as_module(name, expression, **scope):
    """Evaluate an expression as code of the named module would."""
    return eval(expression, {"__name__": name, **scope})


def build_example(source, folder):
    """Build a CMake project against the installed package."""
    prefix = succeeded(uncuda("info", "--cmake-prefix"))
    succeeded(execute("cmake", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}"))
    succeeded(execute("cmake", "--build", folder))
    return folder
