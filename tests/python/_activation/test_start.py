"""What `uncuda run` loads before a program's first line."""

import sys

from support import execute, run, succeeded

DEPENDENCIES = {"charset_normalizer", "filelock", "packaging", "pathspec", "tqdm", "yaml"}


def test_the_launcher_loads_neither_activation_nor_dependencies():
    result = execute(sys.executable, "-X", "importtime", "-m", "uncuda", "run", "true")
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "uncuda._cli.options" in loaded
    assert not loaded & {*DEPENDENCIES, "logging", "platformdirs", "uncuda._activation", "torch"}


def test_activation_loads_an_integration_only_with_its_library():
    program = "import sys, torch; print(*sys.modules)"
    plain = succeeded(execute(sys.executable, "-c", program)).split()
    added = set(succeeded(run(program)).split()).difference(plain)
    integrations = {name for name in added if name.startswith("uncuda._libraries.")}
    # torch itself imports torch.distributed, and looks for pynvml on a CUDA build.
    expected = {"registry", "distributed", "pynvml"}
    assert {name.rpartition(".")[2] for name in integrations} <= expected
    assert "uncuda._sim" in added and not added & {*DEPENDENCIES, "uncuda._activation.explain"}


def test_garbage_collection_is_left_as_the_program_had_it():
    program = """
        import gc
        if {}:
            gc.disable()
            gc.freeze()
        frozen = gc.get_freeze_count() > 0
        import torch
        print(gc.isenabled(), (gc.get_freeze_count() > 0) == frozen)
    """
    assert succeeded(run(program.format(False))) == "True True"
    assert succeeded(run(program.format(True))) == "False True"
