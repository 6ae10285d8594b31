"""Builds an extension's objects and library, skipping what is up to date."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from uncuda import _core, _kernels
from uncuda._base import paths
from uncuda._base.files import write_atomically
from uncuda._build.toolchain import find_compiler

from . import compiler

# Each compiler process takes over 1 GiB with torch's headers.
_MAX_JOBS = 4
# 2 January 1980, which a wheel can still record.
_LONG_AGO = 315619200
_CONNECTION = paths.INCLUDE / "uncuda/torch/connect.cpp"
_INCLUDE = re.compile(rb'#\s*include\s*["<]([^">\n]+)')


@dataclass
class Source:
    path: str
    #: For the host compiler.
    flags: list[str]
    is_cuda: bool = False
    is_translated: bool = True


def mentions_cuda(sources: list[str], flags: list[str]) -> bool:
    """Looks in the sources, and in their headers other than torch's and the system's."""
    theirs = {os.fsdecode(folder) for folder in compiler.library_folders(flags)}
    folders = [folder for folder in compiler.include_folders(flags) if folder not in theirs]
    waiting, seen = list(sources), set()
    while waiting:
        path = os.path.realpath(waiting.pop())
        if path in seen or not os.path.isfile(path):
            continue
        seen.add(path)
        text = Path(path).read_bytes()
        if compiler.is_cuda_file(path) or b"cuda" in text.lower():
            return True
        for name in _INCLUDE.findall(text):
            places = (os.path.dirname(path), *folders)
            waiting += [os.path.join(place, os.fsdecode(name)) for place in places]
    return False


def _state(path: str | Path) -> list[int] | None:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return [status.st_size, status.st_mtime_ns]
    return None


@functools.cache
def _toolchain(command: tuple[str, ...]) -> str:
    """Changes with uncuda, the compiler and the CPU, whose features the macros list."""
    probe = [*command, "-march=native", "-E", "-dM", "-x", "c++", os.devnull]
    digest = hashlib.sha256(repr(command).encode())
    digest.update(b"".join(sorted(subprocess.run(probe, capture_output=True).stdout.splitlines())))
    driver = sorted(Path(__file__).parent.glob("*.py"))
    for path in (Path(_kernels.__file__), Path(_core.__file__), *driver):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _is_current(stamp: Path, recipe: object) -> bool:
    try:
        recorded, files = json.loads(stamp.read_bytes())
        return recorded == recipe and all(_state(path) == files[path] for path in files)
    except (OSError, ValueError, TypeError):
        return False


def _record(stamp: Path, recipe: object, files: list[str]) -> None:
    write_atomically(stamp, json.dumps([recipe, {path: _state(path) for path in files}]))


class Builder:
    """Its files go in a folder of their own, so that no other build takes them for its."""

    def __init__(self, build_directory: str, verbose: bool) -> None:
        self._directory = os.path.abspath(build_directory)
        self.folder = Path(self._directory, "uncuda-objects")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._verbose = verbose
        self._toolchain = _toolchain(tuple(find_compiler()))

    def _say(self, text: str) -> None:
        if self._verbose:
            sys.stderr.write(text)

    def _compile(self, source: Source) -> str:
        path = os.path.abspath(source.path)
        place = hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
        output = self.folder / f"{Path(path).name}-{place}.o"
        stamp = output.with_suffix(".json")
        # By content, since generated sources are often written again unchanged.
        content = hashlib.sha256(Path(path).read_bytes()).hexdigest()
        recipe = [self._toolchain, content, vars(source), compiler.splits_kernels()]
        if not _is_current(stamp, recipe):
            self._say(f"uncuda: compiling {source.path}\n")
            compiled = compiler.compile_source(
                path,
                str(output),
                source.flags,
                source.is_cuda,
                self._directory,
                source.is_translated,
            )
            self._say(compiled.warnings)
            _record(stamp, recipe, [str(output), *set(compiled.dependencies) - {path}])
        return str(output)

    def compile(self, sources: list[Source]) -> list[str]:
        """Return the objects. Raises BuildError."""
        if sys.platform == "linux" and any(source.is_translated for source in sources):
            folders = compiler.library_folders(sources[0].flags)
            flags = ["-std=c++20", *(f"-isystem{os.fsdecode(folder)}" for folder in folders)]
            sources = [*sources, Source(str(_CONNECTION), flags, is_translated=False)]
        limit = os.environ.get("MAX_JOBS", "")
        jobs = int(limit) if limit.isdigit() else min(os.cpu_count() or 1, _MAX_JOBS)
        pool = ThreadPoolExecutor(max(jobs, 1))
        try:
            # CUDA sources first, since that is where refusals are.
            order = sorted(sources, key=lambda source: not source.is_cuda)
            return list(pool.map(self._compile, order))
        finally:
            pool.shutdown(cancel_futures=True)

    def link(self, objects: list[str], flags: list[str], name: str) -> None:
        """Leave the result as `name` in the build directory."""
        built, target = self.folder / name, Path(self._directory, name)
        stamp = self.folder / f"{name}.json"
        recipe = [objects, flags, target.exists() and _digest(target)]
        if not _is_current(stamp, recipe):
            self._say(compiler.run([*objects, *flags, "-o", str(built)], self._directory))
            # Not in place, since another process may have it loaded.
            shutil.move(built, target)
            disown(target)
            recipe[-1] = _digest(target)
            named = [os.path.join(self._directory, flag) for flag in flags if flag[:1] != "-"]
            _record(stamp, recipe, [*objects, *named])


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def disown(library: str | Path) -> None:
    """Make it older than any source, so that a build with the real nvcc replaces it."""
    with contextlib.suppress(OSError):
        os.utime(library, (_LONG_AGO, _LONG_AGO))
