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
# These limit or leave out what other lists ask for.
_NO_REQUESTS = re.compile(r"constraint|override|exclu(de|sion)")


def kind_of(path: str) -> Kind:
    """Python, unless the name says otherwise: a script needs no suffix."""
    name = os.path.basename(path).lower()
    return Kind.TOML if name == "pipfile" else _BY_SUFFIX.get(name[name.rfind(".") :], Kind.PYTHON)


def is_python(path: str) -> bool:
    return path.lower().endswith((".py", ".pyw", ".ipynb"))


def is_requirement_list(path: str) -> bool:
    folder, name = os.path.split(path.lower())
    if kind_of(name) is not Kind.PIP:
        return _LIST.fullmatch(name) is not None
    is_named = "requirements" in name or os.path.basename(os.path.abspath(folder)) == "requirements"
    return is_named and not _NO_REQUESTS.search(name)
