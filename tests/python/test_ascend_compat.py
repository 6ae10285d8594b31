import sys
from pathlib import Path

import ascend_compat
import uncuda
from ascend_compat import _exceptions, exceptions
from support import execute, python, succeeded, write


def test_names_are_uncudas_own():
    for name in set(ascend_compat.__all__) - {"AscendCompatError", "CudaMorphError"}:
        assert getattr(ascend_compat, name) is getattr(uncuda, name)
    for module in (ascend_compat, exceptions, _exceptions):
        assert module.AscendCompatError is module.CudaMorphError is uncuda.UncudaError
        assert issubclass(module.PortError, module.AscendCompatError)


def test_commands_are_aliases():
    morph = Path(sys.executable).parent / "cuda-morph"
    for command in ([morph], [sys.executable, "-m", "ascend_compat"]):
        result = execute(*command, "run", "-c", "print(6 * 7)")
        assert (succeeded(result), result.stderr) == ("42", "")


def test_only_a_main_program_that_never_activates_is_warned(tmp_path):
    write(tmp_path / "library.py", "import ascend_compat")
    assert python("import ascend_compat").stderr.count("never activated") == 1
    assert python("from ascend_compat.exceptions import PortError").stderr.count("never") == 1
    assert python("import library", cwd=tmp_path).stderr == ""
    activating = "import ascend_compat as a; a.activate('cpu', quiet=True); a.deactivate()"
    assert python(activating).stderr == ""
