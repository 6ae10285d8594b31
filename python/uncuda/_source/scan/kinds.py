"""What a file holds, by its name in any case."""

from __future__ import annotations

import enum
import os
import re


class Kind(enum.Enum):
    PYTHON = enum.auto()
    NOTEBOOK = enum.auto()
    CUDA = enum.auto()
    PIP = enum.auto()
    CONDA = enum.auto()
    TOML = enum.auto()
    SETUP_CFG = enum.auto()


_BY_SUFFIX = {
    ".ipynb": Kind.NOTEBOOK,
    ".cu": Kind.CUDA,
    ".cuh": Kind.CUDA,
    ".txt": Kind.PIP,
    ".in": Kind.PIP,
    ".yml": Kind.CONDA,
    ".yaml": Kind.CONDA,
    ".toml": Kind.TOML,
    ".cfg": Kind.SETUP_CFG,
}
_LIST = re.compile(
    r"(environment|conda).*\.ya?ml|(pyproject|pixi|hatch)\.toml|pipfile|setup\.cfg", re.S
)
_CONSTRAINTS = re.compile(r"(constraint|override).*\.(txt|in)$", re.S)
_EXCLUSIONS = re.compile(r"exclu(de|sion)")


def kind_of(path: str) -> Kind:
    """Python, unless the name says otherwise: a script needs no suffix."""
    name = os.path.basename(path).lower()
    if name.endswith((".py.in", ".py.txt")):
        return Kind.PYTHON
    return Kind.TOML if name == "pipfile" else _BY_SUFFIX.get(name[name.rfind(".") :], Kind.PYTHON)


def is_python(path: str) -> bool:
    return path.lower().endswith((".py", ".pyw", ".ipynb"))


def is_requirement_list(path: str) -> bool:
    folder, name = os.path.split(path.lower())
    if kind_of(name) is not Kind.PIP:
        return _LIST.fullmatch(name) is not None
    is_named = "requirements" in name or os.path.basename(os.path.abspath(folder)) == "requirements"
    return (is_named or name.startswith("constraints")) and not _EXCLUSIONS.search(name)


def only_constrains(path: str) -> bool:
    """Such a list asks for no package, but can pin one to a CUDA build."""
    return _CONSTRAINTS.search(os.path.basename(path).lower()) is not None
