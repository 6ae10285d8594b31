"""Compiling C++ source into callables, with a cache."""

from __future__ import annotations

import functools
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from uncuda._base import paths
from uncuda._build import cache, compilers
from uncuda._tasks import ArgDirection, ChipCallable, CoreCallable
from uncuda.exceptions import BuildError

# C++ text, or the path of a file.
Source = str | os.PathLike[str]

_FLAGS = ("-std=c++20", "-O2", "-fPIC", "-shared", f"-I{paths.INCLUDE}")


def _prerequisites(rule: str) -> list[str]:
    words = re.findall(r"(?:\\.|[^\s\\])+", rule.partition(":")[2])
    return [re.sub(r"\\(.)", r"\1", word).replace("$$", "$") for word in words]


def _build(source: str | Path, flags: Sequence[str], output: Path) -> list[str]:
    # Text goes in a file too, so that the compiler can quote its lines.
    path = output.with_name("source.cpp") if isinstance(source, str) else source
    if isinstance(source, str):
        path.write_text(source, encoding="utf-8")
    rule = output.with_name("rule")
    outputs = ["-MMD", "-MT", "binary", "-MF", str(rule), "-o", str(output)]
    result = compilers.run([*_FLAGS, str(path), *flags, *outputs])
    if result.returncode != 0:
        errors = result.stderr.decode(errors="replace")
        raise BuildError(
            f"{result.args[0]} failed with status {result.returncode}:\n"
            + errors.replace(f"{output.parent}/", "").rstrip(),
            f"{shlex.join(result.args)}\n{errors}",
        )
    return _prerequisites(os.fsdecode(rule.read_bytes()))


def _compile(source: Source, flags: Sequence[str]) -> bytes:
    if isinstance(flags, str):
        raise TypeError("flags must be a list of strings")
    if not isinstance(source, str) and not os.path.isfile(source):
        raise BuildError(f"there is no source file {os.fspath(source)}")
    given = source if isinstance(source, str) else Path(source).resolve()
    entry = cache.Entry("task", (given, [*_FLAGS, *flags], compilers.identity()))
    return entry.obtain(functools.partial(_build, given, flags)).read_bytes()


def compile_kernel(
    source: Source, signature: Sequence[ArgDirection] = (), *, flags: Sequence[str] = ()
) -> CoreCallable:
    """Compile C++ that defines `kernel_entry`. `flags` go to the compiler."""
    return CoreCallable.build(list(signature), _compile(source, flags))


def compile_orchestration(
    source: Source,
    kernels: Mapping[int, CoreCallable | Source] | None = None,
    signature: Sequence[ArgDirection] = (),
    *,
    func_name: str = "aicpu_orchestration_entry",
    config_name: str = "",
    flags: Sequence[str] = (),
) -> ChipCallable:
    """Compile an orchestration function, and those of its kernels that are source.

    The keys of `kernels` are the ids that the function submits.
    """

    def child(func_id: int, kernel: CoreCallable | Source) -> tuple[int, CoreCallable]:
        if isinstance(kernel, CoreCallable):
            return func_id, kernel
        return func_id, compile_kernel(kernel, flags=flags)

    jobs: list[Callable[[], Any]] = [functools.partial(_compile, source, flags)]
    jobs += [functools.partial(child, *item) for item in (kernels or {}).items()]
    binary, *children = compilers.in_parallel(jobs)
    return ChipCallable.build(list(signature), func_name, binary, children, config_name)
