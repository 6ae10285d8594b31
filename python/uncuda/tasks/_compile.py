"""Compiling C++ source into callables, with a cache."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from uncuda import _tasks
from uncuda._build import cache, toolchain
from uncuda._tasks import ArgDirection, ChipCallable, CoreCallable
from uncuda.exceptions import BuildError

# C++ text, or the path of a file.
Source = str | os.PathLike[str]

_INCLUDE = Path(_tasks.__file__).resolve().parent / "include"
_FLAGS = ("-std=c++20", "-O2", "-fPIC", "-shared")


def _digest(path: str) -> str | None:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return None


def _cached(entry: Path) -> bytes | None:
    """An entry is a line of JSON with the digests of the files read, then the binary."""
    try:
        line, _, binary = entry.read_bytes().partition(b"\n")
        inputs, digest = json.loads(line)
    except (OSError, ValueError):
        return None
    cache.check_private(entry)
    is_current = all(_digest(path) == known for path, known in inputs.items())
    return binary if is_current and hashlib.sha256(binary).hexdigest() == digest else None


def _prerequisites(rule: str) -> list[str]:
    words = re.findall(r"(?:\\.|[^\s\\])+", rule.partition(":")[2])
    return [re.sub(r"\\(.)", r"\1", word).replace("$$", "$") for word in words]


def _build(
    compiler: list[str], source: Source, flags: Sequence[str], entry: Path, scratch: Path
) -> bytes:
    # Text goes in a file too, so that the compiler can quote its lines.
    path = scratch / "source.cpp" if isinstance(source, str) else Path(source).resolve()
    if isinstance(source, str):
        path.write_text(source, encoding="utf-8")
    output, rule = scratch / "binary", scratch / "rule"
    command = [*compiler, *_FLAGS, f"-I{_INCLUDE}", str(path), *flags]
    command += ["-MMD", "-MT", "binary", "-MF", str(rule), "-o", str(output)]
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if result.returncode != 0:
        errors = result.stderr.replace(f"{scratch}/", "").rstrip()
        raise BuildError(
            f"{compiler[0]} failed with status {result.returncode}:\n{errors}",
            f"{shlex.join(command)}\n{result.stderr}",
        )
    binary = output.read_bytes()
    read = [name for name in _prerequisites(rule.read_text()) if Path(name).parent != scratch]
    line = json.dumps([{name: _digest(name) for name in read}, hashlib.sha256(binary).hexdigest()])
    output.write_bytes(line.encode() + b"\n" + binary)
    output.chmod(0o600)
    output.replace(entry)
    return binary


def _compile(source: Source, flags: Sequence[str]) -> bytes:
    if isinstance(flags, str):
        raise TypeError("flags must be a list of strings")
    if not isinstance(source, str) and not os.path.isfile(source):
        raise BuildError(f"there is no source file {os.fspath(source)}")
    compiler = toolchain.find_compiler()
    program = os.stat(shutil.which(compiler[0]) or compiler[0])
    identity = (
        source if isinstance(source, str) else Path(source).resolve(),
        [*compiler, *_FLAGS, str(_INCLUDE), *flags],
        (program.st_size, program.st_mtime_ns, platform.machine()),
    )
    entry = cache.folder() / f"task-{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"
    if (binary := _cached(entry)) is not None:
        return binary
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        return _build(compiler, source, flags, entry, Path(scratch))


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

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        binary = pool.submit(_compile, source, flags)
        jobs = [pool.submit(child, *item) for item in (kernels or {}).items()]
    children = [job.result() for job in jobs]
    return ChipCallable.build(list(signature), func_name, binary.result(), children, config_name)
