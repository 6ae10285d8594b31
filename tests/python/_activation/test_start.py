"""What `uncuda run` loads before a program's first line."""

import gc
import sys

import pytest

import uncuda
from support import execute, run, succeeded
from uncuda._activation.inherit import import_and_activate

DEPENDENCIES = {"charset_normalizer", "filelock", "packaging", "pathspec", "tqdm", "yaml"}


# On sim it needs the cache's folder, where the toolkit is.
@pytest.mark.parametrize(("flags", "needed"), [([], {"platformdirs"}), (["--backend=cpu"], set())])
def test_the_launcher_loads_neither_activation_nor_dependencies(flags, needed):
    result = execute(sys.executable, "-X", "importtime", "-m", "uncuda", "run", *flags, "true")
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "uncuda._cli.options" in loaded
    unwanted = {*DEPENDENCIES, "logging", "platformdirs", "uncuda._activation", "torch"}
    assert loaded & unwanted <= needed and "dataclasses" not in loaded


def test_activation_loads_an_integration_only_with_its_library():
    program = "import sys, torch; print(*sys.modules)"
    plain = succeeded(execute(sys.executable, "-c", program)).split()
    added = set(succeeded(run(program)).split()).difference(plain)
    integrations = {name for name in added if name.startswith("uncuda._libraries.")}
    # torch itself imports torch.distributed, and looks for pynvml on a CUDA build.
    expected = {"registry", "distributed", "pynvml"}
    assert {name.rpartition(".")[2] for name in integrations} <= expected
    assert "uncuda._sim" in added and not added & {*DEPENDENCIES, "uncuda._activation.explain"}


@pytest.mark.parametrize("is_enabled", [True, False])
def test_garbage_collection_is_left_as_the_program_had_it(is_enabled):
    during, frozen = [], gc.get_freeze_count()
    (gc.enable if is_enabled else gc.disable)()
    try:
        import_and_activate(lambda: during.append(gc.isenabled()))
        uncuda.deactivate()
        assert (during, gc.isenabled(), gc.get_freeze_count()) == ([False], is_enabled, frozen)
    finally:
        gc.enable()
