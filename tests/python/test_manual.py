"""The tutorial's commands print what it shows, and references to the manual lead somewhere.

MkDocs checks the links inside docs/ (`make site`).
"""

import itertools
import os
import re
import shlex
import shutil
from pathlib import Path

from markdown import markdown

from support import ROOT, UNCUDA, execute

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
#: The language and the text of each block of code.
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```$", TUTORIAL, re.MULTILINE | re.DOTALL)
#: Each block of commands, and the output that follows it or else None.
STEPS = [
    (text, following if next_language == "text" else None)
    for (language, text), (next_language, following) in itertools.pairwise([*BLOCKS, ("", "")])
    if language == "sh"
]
SOURCES = ("benchmarks", "cmake", "examples", "include", "make", "python", "src", "tests", "tools")
PAGE = re.compile(r"\bdocs/[\w/-]+\.(?:md|svg|png)(?:#[\w-]+)?")


def without_results_of_training(text):
    """They depend on the processor. examples/train.py asserts that they are good."""
    return re.sub(r"(?<=: loss )\d\.\d+$|(?<=checkpoint: )[\d.]+%$", "N", text, flags=re.MULTILINE)


def test_the_tutorial_prints_what_it_shows(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join([str(Path(UNCUDA).parent), os.environ["PATH"]])
    steps = [(commands, shown) for commands, shown in STEPS if shown]
    assert steps
    for commands, shown in steps:
        result = execute("bash", "-ec", f"exec 2>&1\n{commands}", cwd=tmp_path, PATH=path)
        assert result.returncode == 0, result.stdout
        printed = without_results_of_training(result.stdout)
        for line in without_results_of_training(shown).splitlines():
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"^{pattern}$", printed, re.MULTILINE), f"{line}\n\n{result.stdout}"
    assert "Fits the NVIDIA GeForce RTX 4090" in (tmp_path / "fit.html").read_text()


def test_the_tutorial_installs_what_the_tests_use():
    """A test cannot run the steps that install things, so it compares them with our own set-up."""
    makefile = (ROOT / "Makefile").read_text()
    requirements = (ROOT / "tests/requirements.txt").read_text().splitlines()
    tested = {".", *requirements, re.search(r"^TORCH \?= (.*)", makefile, re.MULTILINE)[1]}
    for line in "".join(commands for commands, shown in STEPS if not shown).splitlines():
        match shlex.split(line):
            case ["pip", "install", *packages]:
                assert set(packages) <= tested
            case ["sudo", "apt-get", "install", *packages]:
                [clang] = (package for package in packages if package.startswith("clang"))
                assert clang in makefile.split()
            case _:
                assert line in ("python3 -m venv .venv", "source .venv/bin/activate")
    oldest = re.search(r'requires-python = ">=(.*)"', (ROOT / "pyproject.toml").read_text())[1]
    assert f"Python {oldest} or later" in TUTORIAL


def test_the_tutorial_quotes_the_kernel_that_it_runs():
    [kernel] = (text for language, text in BLOCKS if language == "cpp")
    assert kernel in (ROOT / "examples/reverse.cu").read_text()


def leads_somewhere(link):
    name, _, anchor = link.partition("#")
    if not (ROOT / name).exists():
        return False
    return not anchor or f'id="{anchor}"' in markdown(
        (ROOT / name).read_text(), extensions=["fenced_code", "toc"]
    )


def test_links_in_the_top_folder_lead_somewhere():
    links = [
        page + link if link.startswith("#") else link
        for page in ("README.md", "CONTRIBUTING.md")
        for link in re.findall(r"\]\(([^):]+)\)", (ROOT / page).read_text())
    ]
    assert links
    assert [link for link in links if not leads_somewhere(link)] == []


def test_the_pages_that_source_files_name_exist():
    files = [*ROOT.iterdir(), *(file for name in SOURCES for file in (ROOT / name).rglob("*"))]
    named = {
        (str(file.relative_to(ROOT)), link)
        for file in files
        if file.is_file() and file.suffix != ".pyc"
        for link in PAGE.findall(file.read_text(errors="replace"))
    }
    assert named
    assert [(file, link) for file, link in named if not leads_somewhere(link)] == []
