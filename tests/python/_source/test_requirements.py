"""Where `uncuda check` finds requirements, and where it must not."""

import re
from pathlib import Path

import pytest
import yaml

from support import ROOT, write
from uncuda._source.check import project
from uncuda._tables.backends import RECORDS, Backend

# A line that ends in "needed" or "optional" has one finding. No other line has any.
FILES = {
    "pyproject.toml": """
        [build-system]
        requires = ["cupy"]  # needed
        [project]
        name = "pycuda"
        description = '''
        dependencies = ["cupy"]
        '''
        keywords = ["cupy"]
        dependencies = [
          # "cupy",
          "numpy", "cupy",  # needed
          'cupy[all] >= 13; sys_platform == "linux"',  # optional
          "pycuda @ git+https://example.org/a/b.git@v1",  # needed
        ]
        optional-dependencies.cupy = ["numpy"]
        optional-dependencies.fast = ["tensorrt"]  # optional
        [dependency-groups]
        all = [{include-group = "cupy"}, "cupy"]  # optional
        [tool.uv]
        exclude-dependencies = ["cupy"]
        constraint-dependencies = ["cupy<14"]
        override-dependencies = ["cupy==13"]
        build-constraint-dependencies = ["cupy"]
        dev-dependencies = ["cupy"]  # optional
        [[tool.uv.dependency-metadata]]
        requires-dist = ["cupy"]
        [tool.pdm]
        resolution.excludes = ["cupy"]
        dev-dependencies.test = ["-e git+https://example.org/a/b#egg=pycuda"]  # optional
        [tool.hatch.envs.gpu]
        extra-dependencies = ["cupy"]  # optional
        [tool.poetry.dependencies]
        python = "^3.10"
        "cupy-cuda12x" = "^13"  # needed
        tensorrt = {version = "*", optional = true}  # optional
        cupy = {version = "*", optional = false}  # needed
        [tool.poetry.group.cupy.dependencies.pycuda]  # optional
        git = "https://example.org/a"
        [tool.pixi.pypi-dependencies]
        cupy-cuda12x = ">=13"  # needed
        [tool.pixi.pypi-options.dependency-overrides]
        cupy = "*"
    """,
    "pixi.toml": """
        [system-requirements]
        cuda = "12"
        [dependencies]
        cupy = "*"  # needed
        [feature.cupy.target.linux-64.pypi-dependencies]
        cupy = "*"  # optional
    """,
    "Pipfile": """
        [packages]
        cupy = "*"  # needed
        [dev-packages]
        pycuda = {git = "https://example.org/a"}  # optional
        [scripts]
        cupy = "python a.py"
    """,
    "setup.cfg": """
        [metadata]
        description = 100% cupy
        [options]
        install_requires =
            numpy
            # cupy

            cupy>=13  # needed
        [options.extras_require]
        cupy = numpy
        fast = tensorrt  # optional
        [tool:deptry]
        ignored_dependencies = cupy
    """,
    "environment.yml": """
        name: cupy
        channels:
          - cupy
        dependencies:
          - python=3.11
          - conda-forge/label/main::cupy=13.0=py311  # needed
          - "cupy 13.*"  # needed
          - pip:
              - -r more.txt
              - tensorrt  # needed
    """,
    "requirements.txt": """
        # Zoë's cupy \\
        --extra-index-url https://example.org/cupy
        -c cupy.txt
        ./cupy
        cupy>=13.*  # needed
        cupy=13.0=py311_0  # needed
        cupy; python_version < "3.12"  # optional
        numpy==2 \\
            --hash=sha256:00
        -e git+https://example.org/a/b.git#egg=pycuda  # needed
        git+ssh://git@example.org/a/pycuda.git@feature/x  # needed
        https://example.org/tensorrt-0.1%2Bcu118-cp311-none-any.whl  # needed
    """,
}


def check(path):
    return project.check([str(path)], RECORDS[Backend.CPU])


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("name", FILES)
def test_dependencies_are_found_on_their_lines(tmp_path, name, encoding, newline):
    text = write(tmp_path / name, FILES[name]).read_text()
    (tmp_path / name).write_text(text, encoding, newline=newline)
    marks = {"needed": "unsupported", "optional": "unknown"}
    last_words = enumerate((line.rpartition(" ")[2] for line in text.splitlines()), 1)
    (report,) = check(tmp_path)
    assert not report.problems
    assert [(found.line, found.status) for found in report.dependencies] == [
        (number, marks[word]) for number, word in last_words if word in marks
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "numpy\n  torch==2.1+cu118"),
        ("environment.yml", "dependencies: [numpy, {pip: ['torch==2.1+cu118']}]"),
        ("setup.cfg", "[options]\ninstall-requires = torch==2.1+cu118"),
        ("pyproject.toml", "project = {name = 'torch', dependencies = ['torch==2.1+cu118']}"),
        ("Pipfile", "packages = {é = '*', torch = '==2.1+cu118'}"),
    ],
)
def test_a_cuda_build_is_found_at_its_column(tmp_path, name, text):
    (found,) = check(write(tmp_path / name, text.replace("é", '"é"')))[0].dependencies
    assert (found.api_call, found.column) == ("torch+cu118", found.excerpt.rindex("torch") + 1)


@pytest.mark.parametrize(
    ("name", "text", "cause", "line"),
    [
        ("pyproject.toml", "[project]\nname = a\n", "not valid TOML", 2),
        ("pyproject.toml", "project.dependencies = 'cupy'", "must be a list", None),
        ("pyproject.toml", "project.dependencies = [1]", "is no requirement", None),
        ("pyproject.toml", "a = " + "[" * 5000, "nested too deeply", None),
        ("setup.cfg", "install_requires = cupy", "not valid INI", 1),
        ("setup.cfg", "[options]\ncupy", "not valid INI", 2),
        ("environment.yml", "dependencies:\n\t- cupy", "not valid YAML", 2),
        ("environment.yml", "name: a\ndependencies: cupy", "must be a list", 2),
        ("requirements.txt", "numpy\npip install cupy\nand more", "is no requirement", 2),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_file_is_reported_with_the_cause(tmp_path, name, text, cause, line):
    (problem,) = check(write(tmp_path / name, text))[0].problems
    assert cause in problem.reason and problem.line == line


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", "project.dependencies = ['my pkg', 'cupy']"),
        ("environment.yml", "dependencies: [{pip: [my pkg, cupy]}]"),
    ],
)
def test_a_bad_entry_hides_no_other(tmp_path, name, text):
    (report,) = check(write(tmp_path / name, text))
    assert [each.api_call for each in report.dependencies] == ["cupy"] and len(report.problems) == 1


def test_a_constraint_counts_only_if_it_pins_a_cuda_build(tmp_path):
    (report,) = check(write(tmp_path / "constraints.txt", "cupy<14\ntorch==2.1+cu118"))
    assert [each.api_call for each in report.dependencies] == ["torch+cu118"]


def test_a_pin_to_a_torch_that_is_too_old_is_a_warning(tmp_path):
    old = ["==2.1.0", ">=2,<2.4", "~=2.2.1", "<=2.3", "==1.*", "~=1.13"]
    fine = ["", ">=2.1", "==2.10.0", "<2.4.1", "~=2.2", "!=2.1", "==2.*", "; python_version<'2'"]
    lines = [f"torch{pin}" for pin in old + fine] + ["torchvision==0.1"]
    (report,) = check(write(tmp_path / "requirements.txt", "\n".join(lines)))
    assert [(each.line, each.api_call, each.status) for each in report.dependencies] == [
        (line, "torch<2.4", "unknown") for line in range(1, len(old) + 1)
    ]


def test_a_python_template_is_no_list(tmp_path):
    (report,) = check(write(tmp_path / "train.py.in", "import torch\ntorch.ones(1).cuda()"))
    assert [each.line for each in report.dependencies] == [2] and not report.problems


def test_the_hook_takes_the_lists_that_a_folder_scan_does(tmp_path):
    lists = [*FILES, "requirements/gpu.in", "dev-requirements.TXT", "hatch.toml", "conda.yaml"]
    lists += ["constraints.txt", "requirements/overrides.txt"]
    others = ["requirements/excludes.txt", "notes.txt", "Cargo.toml"]
    for name in (*lists, *others):
        write(tmp_path / name, "")
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    hooked = {name for name in (*lists, *others) if re.search(hook["files"], name)}
    assert {name for name in hooked if not re.search(hook["exclude"], name)} == set(lists)
    assert {Path(each.file) for each in check(tmp_path)} == {tmp_path / name for name in lists}
