"""Checking a file, and all the files under some paths."""

from __future__ import annotations

import functools
import symtable
import warnings
from collections.abc import Sequence
from pathlib import Path

from .._backends.records import Record
from .._scan import files
from .._scan.code import Code, Unreadable
from .._scan.source import Source, Text, read_bytes
from . import cuda_sources, requirements, uses
from .report import CheckReport, CudaDependency, Problem
from .verdicts import Use, judge

_CUDA_SOURCES = (".cu", ".cuh")
_EXCERPT_WIDTH = 160


def _is_wanted(path: str) -> bool:
    return files.is_python(path) or path.endswith(_CUDA_SOURCES) or requirements.is_list(path)


def _compiles(code: Code) -> bool:
    """Quicker than building the tree."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            symtable.symtable(code.python, "", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _is_beside(script: str, module: str) -> bool:
    """A script's `import cuda` finds the `cuda.py` beside it; a package's does not."""
    folder = Path(script).parent
    return (folder / f"{module}.py").exists() and not (folder / "__init__.py").exists()


def _in_python(report: CheckReport, codes: Sequence[Code]) -> list[tuple[Code, int, int, Use]]:
    report.lines = sum(code.text.count("\n") for code in codes)
    lines = {code: uses.telling_lines(code) for code in codes}
    is_own = functools.partial(_is_beside, report.file)
    if not any(lines.values()) and all(map(_compiles, codes)):
        return []
    for code in codes:
        try:
            code.tree  # noqa: B018
        except Unreadable as error:
            report.problems.append(Problem(*error.args))
            del lines[code]
    found = uses.find(lines, is_own)
    if any(use.kind == "extension" for *_, use in found):
        found += [each for code in lines for each in cuda_sources.in_strings(code)]
        found.sort(key=lambda each: (each[0].cell or 0, *each[1:3]))
    return found


def _describe(record: Record, code: Code, line: int, column: int, use: Use) -> CudaDependency:
    status, outcome, suggestion = judge(use, record)
    text = code.lines[line - 1] if code.lines else ""
    start = 0 if column < _EXCERPT_WIDTH - 20 else column - _EXCERPT_WIDTH // 2
    excerpt = text[start : start + _EXCERPT_WIDTH].rstrip()
    shown = (code.cell, use.kind, outcome, excerpt, column - start)
    return CudaDependency(use.name, line, status, suggestion, column, *shown)


def _check(record: Record, path: str) -> CheckReport:
    report = CheckReport(path, record.backend.value)
    if path.endswith(_CUDA_SOURCES):
        found = cuda_sources.in_file(path, read_bytes(path))
    elif requirements.is_list(path):
        code = Code(Text(read_bytes(path)).text)
        found = [(code, *each) for each in requirements.find(path, code.lines)]
    else:
        found = _in_python(report, Source(path).codes)
    report.dependencies = [_describe(record, *each) for each in found]
    return report


def check(paths: Sequence[str], record: Record) -> list[CheckReport]:
    """Raises ValidationError for a path that does not exist."""
    found, problems = files.find(paths, _is_wanted)
    results = {**files.run_over(functools.partial(_check, record), found), **problems}
    return [
        CheckReport(path, record.backend.value, problems=[Problem(*result.args)])
        if isinstance(result, Unreadable)
        else result
        for path, result in sorted(results.items())
    ]
