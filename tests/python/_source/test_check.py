"""`uncuda check`: what it finds, what it says, and that activation does what it says."""

import functools
import importlib
import inspect
import json
import os
import pkgutil
import py_compile
import sys

import pytest
import torch

import uncuda as package
from support import ROOT, stand_in, succeeded, uncuda, write
from uncuda._cli import main
from uncuda._source.check import project, verdicts
from uncuda._tables.backends import RECORDS, Backend
from uncuda._tables.cuda_names import TABLE
from uncuda._tables.cuda_operators import OPERATORS
from uncuda._tables.packages import SUPPLIED
from uncuda._tables.private_cuda_names import PRIVATE_TABLE
from uncuda.exceptions import UnsupportedError

CLEAN = """import torch as T
def f(x):
    if T.cuda.is_available():
        return "é", x.cuda(), f"cuda:{x}"
"""
CLEAN_FINDINGS = [("torch.cuda.is_available", 3), (".cuda()", 4), ('"cuda:{}"', 4)]


def check(path, backend="sim"):
    (report,) = project.check([str(path)], RECORDS[Backend(backend)])
    return report


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from torch import cuda as c\nc.init()", ["torch.cuda", "torch.cuda.init"]),
        ("from torch.cuda import *\ninit()", ["torch.cuda", "torch.cuda.init"]),
        ("a = torch.cuda\nb = a\nb.init()", ["torch.cuda", "torch.cuda", "torch.cuda.init"]),
        ("from torch import cuda\ndef f(cuda): cuda.init()", ["torch.cuda"]),
        ("from torch import cuda\ncuda = 1\ncuda.real", ["torch.cuda"]),
        ("from torch import cuda\n[cuda.x for cuda in y]", ["torch.cuda"]),
        ("@torch.cuda.amp.autocast()\ndef f(): pass", ["torch.cuda.amp.autocast"]),
        ("import torch.backends.cudnn as d\nd.benchmark = 1", ["torch.backends.cudnn.benchmark"]),
        ("x.to('cuda:%d' % i).is_cuda", ['"cuda:%d"', ".is_cuda"]),
        ("x.type('torch.cuda.HalfTensor')", ["torch.cuda.HalfTensor"]),
        ("init('nccl'); os.environ['NCCL_DEBUG']", ['"nccl"', "NCCL_DEBUG"]),
        ("import subprocess\nsubprocess.run(['nvidia-smi', '-L'])", ["nvidia-smi"]),
        ("setup(install_requires=['numpy', 'cupy-cuda12x>=13'])", ["cupy-cuda12x"]),
        ("setup(extras_require={'deepspeed': ['numpy'], 'a': ['cupy']})", ["cupy"]),
        ('"cuda"\n# torch.cuda.init()\nbarracuda = args.cuda, "barracuda", "no cuda"', []),
        ("from . import apex\nimport apexes", []),
        ("import typing\nif typing.TYPE_CHECKING: import cupy", []),
    ],
)
def test_findings(tmp_path, source, expected):
    report = check(write(tmp_path / "a.py", source))
    assert ([found.api_call for found in report.dependencies], report.problems) == (expected, [])


@pytest.mark.parametrize(
    ("source", "statuses"),
    [
        ("x.cuda()", "needs_wrapper needs_wrapper transparent"),
        ("torch.cuda.temperature()", "unsupported unknown transparent"),
        ("torch.cuda.no_such_name", "unknown unknown transparent"),
        ("torch.autograd.DeviceType.CUDA", "needs_wrapper needs_wrapper transparent"),
        ("torch.profiler._utils._init_for_cuda_graphs", "needs_wrapper needs_wrapper transparent"),
        ("from numba import cuda", "unsupported unsupported unknown"),
        ("try: import cupy\nexcept ImportError: pass", "unknown unknown unknown"),
        ("try: import cupy\nexcept ImportError: raise", "unsupported unsupported unknown"),
        ("if torch.cuda.is_available(): import cupy", "unsupported unsupported unknown"),
        ("from flash_attn import flash_attn_func", "needs_wrapper needs_wrapper unknown"),
        ("from flash_attn.ops.rms_norm import RMSNorm", "unsupported unsupported unknown"),
        ("import xformers.ops as o\no.fmha.attn_bias", "needs_wrapper needs_wrapper unknown"),
        ("from xformers import ops\nops.absent(x)", "unsupported unsupported unknown"),
        ("from apex.optimizers import FusedAdam", "needs_wrapper needs_wrapper unknown"),
        ("from apex import optimizers, amp", "unsupported unsupported unknown"),
        ("torch._grouped_mm(a, b)", "needs_wrapper needs_wrapper transparent"),
        ("torch.ops.aten._cudnn_rnn.default(x)", "unsupported unknown transparent"),
        (
            "import torch.distributed._symmetric_memory as m\nm.empty(1)",
            "unsupported unknown transparent",
        ),
        ("torch._C._cuda_getCurrentRawStream(0)", "needs_wrapper needs_wrapper transparent"),
        ("torch._C._cuda_getCheckpointState(0)", "unsupported unsupported transparent"),
        ("os.system('nvidia-smi -q -d Memory | grep Free')", "needs_wrapper needs_wrapper unknown"),
        (
            "import subprocess as s\ns.check_call(['nvidia-smi', '-q', '-x'])",
            "unsupported unsupported unsupported",
        ),
        (
            "import subprocess as s\ns.check_call(['nvidia-smi', '-i', str(n)])",
            "needs_wrapper needs_wrapper unsupported",
        ),
        ("import triton", "needs_wrapper needs_wrapper transparent"),
        (
            "from torch.utils.cpp_extension import load_inline as f\nf('a', cuda_sources=s)",
            "unsupported unsupported unknown",
        ),
    ],
)
def test_verdicts_follow_the_back_end(tmp_path, source, statuses):
    path = write(tmp_path / "a.py", source)
    found = [check(path, name).dependencies[-1].status for name in ("cpu", "npu", "rocm", "cuda")]
    assert found == [*statuses.split(), "transparent"]


LAZY = "def export():\n  import tensorrt\n"
IN_METHOD = "class Net:\n  def {}(self):\n    import tensorrt\nNet()"


@pytest.mark.parametrize(
    ("source", "in_script", "in_package"),
    [
        (LAZY, "hard", "moderate"),
        (f"{LAZY}def main(): export()\nif __name__ == '__main__': main()", "hard", "hard"),
        (f"{LAZY}def main(a):\n  if a.export: export()\nmain(a)", "moderate", "moderate"),
        (f"{LAZY}try: export()\nexcept ImportError: pass", "moderate", "moderate"),
        (f"{LAZY}if x.is_cuda and d.type == 'cuda': export()", "hard", "hard"),
        (IN_METHOD.format("__init__"), "hard", "hard"),
        (IN_METHOD.format("to_engine"), "hard", "moderate"),
        ("try: torch.cuda.gds.GdsFile(1)\nexcept RuntimeError: pass", "moderate", "moderate"),
        ("try: torch.cuda.gds.GdsFile(1)\nexcept ImportError: pass", "hard", "hard"),
        ("isinstance(s, torch.cuda.gds.GdsFile)", "moderate", "moderate"),
        (
            "try: import pycuda\nexcept ImportError: pass\nelse: import pycuda.driver",
            "moderate",
            "moderate",
        ),
        ("try: import fast\nexcept ImportError: import pycuda", "moderate", "moderate"),
        ("import sys\ntry: import pycuda\nexcept ImportError: sys.exit(1)", "hard", "hard"),
        ("try: import pycuda\nexcept ImportError: raise\nexcept Exception: pass", "hard", "hard"),
        ("if not torch.cuda.is_available(): pass\nelse: import pycuda", "hard", "hard"),
        ("if torch.cuda.device_count() > 0: import pycuda", "hard", "hard"),
        ("if torch.cuda.device_count() > 1: import pycuda", "moderate", "moderate"),
        ("def f(a):\n  if not a.fast: return\n  import pycuda\nf(a)", "moderate", "moderate"),
        ("def f(a):\n  if not a.is_cuda: return\n  import pycuda\nf(a)", "hard", "hard"),
        ("handle and torch.cuda.gds.GdsFile(handle)", "moderate", "moderate"),
    ],
)
def test_only_what_is_sure_to_be_reached_is_an_error(tmp_path, source, in_script, in_package):
    path = write(tmp_path / "a.py", source)
    assert check(path).migration_difficulty == in_script
    write(tmp_path / "__init__.py", "")
    assert check(path).migration_difficulty == in_package


def test_a_project_runs_without_its_tests_and_examples(tmp_path):
    def ratings(*paths):
        reports = project.check(list(map(str, paths)), RECORDS[Backend.SIM])
        return [report.migration_difficulty for report in reports]

    for name in ("examples/a.py", "src/b.py", "tests/c.py"):
        write(tmp_path / name, "import pycuda")
    assert ratings(tmp_path) == ["moderate", "hard", "moderate"]
    assert ratings(tmp_path / "examples", tmp_path / "tests/c.py") == ["hard", "hard"]


def test_check_and_activation_agree_on_operators_and_private_names(sim, tmp_path):
    refused = [name for name, entry in OPERATORS.items() if entry.kind.name == "REFUSED"]
    calls = [f"torch.ops.{name.replace('::', '.')}()" for name in OPERATORS if "." not in name]
    found = check(write(tmp_path / "a.py", "\n".join(calls))).dependencies
    assert len(found) == len(calls)
    said = {each.api_call.split(".")[-1] for each in found if each.status == "unsupported"}
    assert said == {name.partition("::")[2] for name in refused if "." not in name}

    def is_said_to_fail(name):
        return (
            verdicts.judge(verdicts.Use("api", name), RECORDS[Backend.SIM]).status
            != "needs_wrapper"
        )

    # Calling them would not tell: of those that work, many act on any arguments.
    refused = {name for name in PRIVATE_TABLE if _is_refusal(getattr(torch._C, name, None))}
    assert {name for name in PRIVATE_TABLE if is_said_to_fail(f"torch._C.{name}")} == refused
    for name in (*verdicts._RUNTIME, "cudaMalloc"):
        fails = _refuses(lambda *_, name=name: getattr(torch.cuda.cudart(), name))
        assert is_said_to_fail(f"torch.cuda.cudart().{name}") == fails, name


def _is_refusal(function):
    return function is None or getattr(getattr(function, "func", None), "__name__", "") == "_refuse"


def _refuses(value):
    """Whether activation put a refusal there. Any arguments will do for one."""
    try:
        value(*[object()] * 9)
    except UnsupportedError:
        return True
    except (TypeError, RuntimeError, AssertionError, ValueError):
        pass
    return False


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("backend", ["cpu", "sim"])
def test_check_and_activation_agree_on_every_name(backend):
    said, done = {}, {}
    with package.activate(backend):
        for name in TABLE:
            value = functools.reduce(lambda o, n: getattr(o, n, None), name.split("."), torch.cuda)
            members = {name: value}
            if inspect.ismodule(value):
                members = {
                    f"{name}.{key}": member
                    for key, member in vars(value).items()
                    if inspect.isfunction(member)
                    and member.__module__ == value.__name__
                    and not key.startswith("_")
                }
            for dotted, member in members.items():
                use = verdicts.Use("api", f"torch.cuda.{dotted}")
                status = verdicts.judge(use, RECORDS[Backend(backend)]).status
                assert status != "unknown", dotted
                if callable(member):
                    said[dotted], done[dotted] = status == "unsupported", _refuses(member)
    assert len(said) > 150
    assert said == done


@pytest.mark.parametrize("supplied", SUPPLIED)
def test_a_supplied_package_is_read_as_it_imports(supplied):
    top = importlib.import_module(f"uncuda.ecosystem.{supplied}")
    inside = pkgutil.walk_packages(top.__path__, f"{top.__name__}.")
    for module in (top, *(importlib.import_module(each.name) for each in inside)):
        name = module.__name__.removeprefix("uncuda.ecosystem.")
        assert [
            m for m in vars(module) if m[0].isalpha() and not verdicts.is_supplied(f"{name}.{m}")
        ] == []
        assert not verdicts.is_supplied(f"{name}.absent")


def test_no_program_that_runs_is_said_not_to():
    reports = project.check([str(ROOT / "tests" / "programs")], RECORDS[Backend.SIM])
    assert len(reports) > 50
    assert {report.migration_difficulty for report in reports} <= {"easy", "trivial"}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("    ", "\t").encode(),
        CLEAN.encode("latin-1"),
        CLEAN.encode("utf-16"),
    ],
)
def test_however_it_was_saved(tmp_path, content):
    (path := tmp_path / "my model.py").write_bytes(content)
    found = check(path).dependencies
    assert [(each.api_call, each.line) for each in found] == CLEAN_FINDINGS
    assert found[1].excerpt[found[1].column - 1 :].startswith("cuda()")


def test_coding_line(tmp_path):
    (path := tmp_path / "a.py").write_bytes(f"# coding: latin-1\n{CLEAN}".encode("latin-1"))
    assert [(e.api_call, e.line - 1) for e in check(path).dependencies] == CLEAN_FINDINGS


def test_notebook_cells_share_names_and_fail_alone(tmp_path):
    cells = ("!pip list\nfrom torch import cuda as c", "def (", "%%time\n%time c.init()")
    report = check(write(tmp_path / "a.ipynb", notebook(*cells)))
    last = report.dependencies[-1]
    assert (last.api_call, last.cell, last.line, last.column) == ("torch.cuda.init", 3, 2, 7)
    assert [problem.cell for problem in report.problems] == [2]


@pytest.mark.parametrize(
    "cell",
    [
        'x = """\n%s\n!a\n""" % 1\n!ls\nx.cuda()',
        "x = (1\n% 2)\nif x:\n    !echo it's (\nx.cuda()",
        "x = 1 \\\n% 2\n!a \\\n  b c\nx.cuda()",
        "x = '\\'' # (\npip install a\n\n\nx.cuda()",
    ],
)
def test_only_magics_are_masked(tmp_path, cell):
    report = check(write(tmp_path / "a.ipynb", notebook(cell)))
    assert not report.problems
    assert [found.line for found in report.dependencies] == [cell.count("\n") + 1]


def test_names_count_in_any_case(tmp_path):
    texts = {
        "A.PY": "x.cuda()",
        "B.IPYNB": notebook("x.cuda()"),
        "C.CU": "",
        "D.Cuh": "",
        "Environment.YML": "dependencies: [pycuda]",
        "PIPFILE": "[packages]\npycuda = '*'",
        "PyProject.TOML": "project.dependencies = ['pycuda']",
        "REQUIREMENTS.TXT": "pycuda",
        "SETUP.CFG": "[options]\ninstall_requires = pycuda",
    }
    for name, text in texts.items():
        write(tmp_path / name, text)
    reports = project.check([str(tmp_path)], RECORDS[Backend.SIM])
    found = {os.path.basename(each.file): (each.total_cuda_refs, each.problems) for each in reports}
    assert found == {name: (1, []) for name in texts}


@pytest.mark.parametrize(
    ("name", "text", "found", "problems"),
    [
        ("train", "x.cuda()", 1, 0),
        ("gpu.txt", "pycuda", 1, 0),
        ("gpu.yml", "dependencies: [pycuda]", 1, 0),
        ("config.yml", "device: cuda", 0, 1),
        ("kernel.cpp", "int main() {}", 0, 1),
    ],
)
def test_a_named_file_is_read_or_reported(tmp_path, name, text, found, problems):
    report = check(write(tmp_path / name, text))
    assert (report.total_cuda_refs, len(report.problems)) == (found, problems)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_cuda_source_however_it_was_saved(tmp_path, encoding, newline):
    (path := tmp_path / "a.cu").write_text("// Zoë\n#include <cudnn.h>\n", encoding, None, newline)
    assert [(found.api_call, found.line) for found in check(path).dependencies] == [("cuDNN", 2)]


def test_the_headers_of_a_cuda_source_are_read(tmp_path):
    write(tmp_path / "a.cu", '#include "plain.h"\n#include "outer.h"\n')
    write(tmp_path / "plain.h", '#include "plain.h"\n#include "absent.h"\n')
    write(tmp_path / "outer.h", '#include "inner.inl"\n')
    write(tmp_path / "inner.inl", "\n\n#include <cudnn.h>\n")
    (found,) = check(tmp_path).dependencies
    assert (found.api_call, found.line) == ("cuDNN in inner.inl:3", 2)


@pytest.mark.parametrize(("command", "name"), [("home + ", "nvcc"), ("", "/bin/nvcc")])
def test_only_a_whole_path_to_nvcc_is_in_doubt(tmp_path, command, name):
    write(tmp_path / "a.py", f"import subprocess\nsubprocess.run([{command}'/bin/nvcc', '-V'])")
    assert [found.api_call for found in check(tmp_path).dependencies] == [name]


def test_bad_files_are_reported_and_the_scan_goes_on(tmp_path, capsys):
    write(tmp_path / "syntax.py", "x = 1\ndef (")
    write(tmp_path / "binary.py", "\0\1")
    write(tmp_path / "deep.py", "x = " + "-" * 100_000 + "1")
    write(tmp_path / "large.py", "#" * (9 << 20))
    write(tmp_path / "broken.ipynb", "{")
    (tmp_path / "self.py").symlink_to("self.py")
    (tmp_path / "loop").symlink_to(".")
    write(tmp_path / "good.py", "x.cuda()")
    assert main(["check", "--json", "--backend", "cpu", str(tmp_path)]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [bool(file["problems"]) for file in result["files"]].count(True) == 7
    assert result["total_cuda_refs"] == 1
    assert main(["check", "--strict", str(tmp_path / "syntax.py")]) == 1
    assert "syntax.py:2: warning: not checked: syntax error" in capsys.readouterr().out


def test_formats_and_exit_status(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "é a\x1b.py", "import pycuda  # \x1b[2J\u202e")
    write(tmp_path / "k.cu", "")

    def output(*words, status=0):
        assert main(["check", "--backend", "cpu", *words]) == status
        return capsys.readouterr().out

    text = output("--strict", ".", status=1)
    assert "é a\\x1b.py:1:8: error: pycuda" in text and "[XX]" in text
    assert text.replace("\n", "").isprintable()
    one = json.loads(output("--json", "k.cu"))
    assert (one["file"], one["total_cuda_refs"], one["migration_difficulty"]) == ("k.cu", 1, "hard")
    assert {"api_call", "line", "status", "suggestion"} <= one["dependencies"][0].keys()
    (run,) = json.loads(output("--format", "sarif", str(tmp_path)))["runs"]
    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    assert [place["artifactLocation"]["uri"] for place in places] == ["k.cu", "%C3%A9%20a%1B.py"]
    assert output("absent.py", status=2) == ""


def test_default_back_end_needs_no_torch(tmp_path):
    path = write(tmp_path / "a.py", "from flash_attn import flash_attn_func")
    result = uncuda("check", "--json", path, PYTHONPROFILEIMPORTTIME=1, **stand_in("npu"))
    assert json.loads(succeeded(result))["backend"] == "npu"
    assert not [line for line in result.stderr.splitlines() if line.endswith(" torch")]


def test_cuda_morphs_functions(tmp_path):
    from ascend_compat import cli

    path = write(tmp_path / "a.py", CLEAN)
    report = cli.check_file(path)
    assert isinstance(report.dependencies[0], cli.CudaDependency)
    assert report.total_cuda_refs == 3 and "Difficulty: easy" in report.summary()
    assert "activate()" in cli.port_file(path, dry_run=True) and path.read_text() == CLEAN
    assert cli.port_file(path) == path.read_text() != CLEAN
    assert sys.version.split()[0] in cli.show_info()


def test_bytecode_of_an_earlier_version_hides_no_syntax_error(tmp_path):
    path = write(tmp_path / "plain.py", "x = (1)\n")
    py_compile.compile(path)
    assert not check(path).problems
    path.write_text("x = (1(\n")
    assert check(path).problems
