"""The CUDA-only requirements of a file, each with its line and column."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ..scan.code import Code, Unreadable
from ..scan.kinds import Kind, is_requirement_list, kind_of, only_constrains
from . import requirement_tables
from .report import Problem
from .specifiers import Requirement, of_conda, of_pip
from .verdicts import Use

_Found = tuple[int, Requirement]
# A backslash continues a line, but not a comment.
_PIP_LINE = re.compile(r"#.*|\S(?:.*\\\n)*.*")


def _in_pip(code: Code, problems: list[Problem]) -> Iterator[_Found]:
    for line in _PIP_LINE.finditer(code.text):
        if requirement := of_pip(line[0].replace("\\\n", "").removesuffix("\\")):
            yield line.start(), requirement
        elif not problems:
            number, _ = code.position(line.start())
            problems.append(Problem(f"{line[0]!r:.60} is no requirement", number))


def _in_conda(text: str, problems: list[Problem]) -> Iterator[_Found]:
    import yaml

    def listed(mapping: Any, name: str) -> Iterator[Any]:
        for key, value in mapping.value if isinstance(mapping, yaml.MappingNode) else ():
            if key.value == name and isinstance(value, yaml.SequenceNode):
                yield from value.value
            elif key.value == name and value.value:
                raise Unreadable(f"{name} must be a list", key.start_mark.line + 1)

    def start(node: yaml.ScalarNode) -> int:
        return node.start_mark.index + (node.style in ("'", '"'))

    try:
        # Nodes have positions, and their aliases are not expanded.
        documents = list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise Unreadable(f"not valid YAML: {cause}", mark.line + 1 if mark else None) from None
    for item in dict.fromkeys(item for each in documents for item in listed(each, "dependencies")):
        if isinstance(item, yaml.ScalarNode):
            yield start(item), of_conda(item.value)
        for line in listed(item, "pip"):
            if isinstance(line, yaml.ScalarNode) and (requirement := of_pip(line.value)):
                yield start(line), requirement
            elif not problems:
                problems.append(
                    Problem("this is no requirement of pip's", line.start_mark.line + 1)
                )


def find(path: str, text: str, problems: list[Problem]) -> list[tuple[Code, int, int, Use]]:
    """Raises Unreadable for a malformed file. Of its entries, the first bad one is a problem."""
    code, kind = Code(text.replace("\r\n", "\n").replace("\r", "\n")), kind_of(path)
    if kind is Kind.PIP:
        found = _in_pip(code, problems)
    elif kind is Kind.CONDA:
        found = _in_conda(code.text, problems)
    elif kind is Kind.TOML:
        found = iter(requirement_tables.in_toml(path, code.text, problems))
    else:
        found = iter(requirement_tables.in_setup_cfg(code.text, problems))
    if only_constrains(path):
        found = (each for each in found if each[1].pins_cuda_build())
    uses = sorted((offset, use) for offset, requirement in found if (use := requirement.use()))
    if not (uses or kind is Kind.PIP or is_requirement_list(path)):
        raise Unreadable("by its name, it is no source file or list of requirements")
    return [(code, *code.position(offset), use) for offset, use in uses]
