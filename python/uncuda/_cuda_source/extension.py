"""Builds an extension's objects and library, skipping what is up to date."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import re
import sys
import tempfile
from pathlib import Path

from uncuda import _kernels
from uncuda._base import paths
from uncuda._base.files import write_atomically
from uncuda._build import cache, compilers, stamps

from . import compiler, translation, with_clang
from .source import Setting, Source, is_cuda_file

# 2 January 1980, which a wheel can still record.
_LONG_AGO = 315619200
_CONNECTION = paths.INCLUDE / "uncuda/torch/connect.cpp"
_INCLUDE = re.compile(rb'#\s*include\s*["<]([^">\n]+)')
# With more sources, the precompiled headers of a first build might fill the cache.
_MOST_PRECOMPILED = 3


def mentions_cuda(sources: list[str], flags: list[str]) -> bool:
    """Looks in the sources, and in their headers other than torch's and the system's."""
    theirs = {os.fsdecode(folder) for folder in translation.library_folders(flags)}
    folders = [folder for folder in translation.include_folders(flags) if folder not in theirs]
    waiting, seen = list(sources), set()
    while waiting:
        path = os.path.realpath(waiting.pop())
        if path in seen or not os.path.isfile(path):
            continue
        seen.add(path)
        text = Path(path).read_bytes()
        if is_cuda_file(path) or b"cuda" in text.lower():
            return True
        for name in _INCLUDE.findall(text):
            places = (os.path.dirname(path), *folders)
            waiting += [os.path.join(place, os.fsdecode(name)) for place in places]
    return False


@functools.cache
def translator() -> list[str]:
    """Changes with uncuda."""
    driver = sorted(Path(__file__).parent.glob("*.py"))
    programs = filter(Path.exists, (Path(_kernels.__file__), with_clang.LOWER))
    return [str(paths.PREFIX), *map(stamps.digest, (*programs, *driver))]


def _deliver(built: Path, target: Path) -> None:
    """Not in place, since another process may have the target loaded."""
    if not target.is_file() or stamps.digest(target) != stamps.digest(built):
        write_atomically(target, built.read_bytes())
        target.chmod(built.stat().st_mode)


def _connection(beside: Source) -> Source:
    folders = translation.library_folders(beside.flags)
    flags = ["-std=c++20", *(f"-isystem{os.fsdecode(folder)}" for folder in folders)]
    return Source(str(_CONNECTION), flags, is_translated=False)


class Builder:
    """Compiles into the cache, and copies from there.

    The objects go in a folder of their own, so that no other build takes them for its. What has
    been removed from the build directory is compiled afresh, as whoever removed it expects.
    """

    def __init__(self, build_directory: str, verbose: bool) -> None:
        self._directory = os.path.abspath(build_directory)
        self._objects = Path(self._directory, "uncuda-objects")
        self._objects.mkdir(parents=True, exist_ok=True)
        self._cache = cache.folder()
        if not os.access(self._cache, os.W_OK):
            # As in a container whose image brings the virtual GPU.
            self._cache = self._objects
        self._verbose = verbose
        self._notices: list[str] = []
        self._choices: object = None
        self._tools = compilers.identity(), translator()

    def _say(self, text: str) -> None:
        if self._verbose:
            sys.stderr.write(text)

    def _target(self, source: Source) -> Path:
        path = os.path.abspath(source.path)
        place = hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
        return self._objects / f"{Path(path).name}-{place}.o"

    def _compile(self, source: Source, precompiles: bool) -> str:
        path = os.path.abspath(source.path)
        is_shared = path == str(_CONNECTION)
        folder = os.path.dirname(path) if is_shared else self._directory
        target = self._target(source)

        def make(output: Path) -> list[str]:
            self._say(f"uncuda: compiling {source.path}\n")
            compiled = compiler.compile_source(
                dataclasses.replace(source, path=path), str(output), Setting(folder, precompiles)
            )
            self._say(compiled.warnings)
            if compiled.details or compiled.notice:
                write_atomically(remarks, json.dumps([compiled.details, compiled.notice]).encode())
            else:
                remarks.unlink(missing_ok=True)
            return compiled.dependencies

        choices = self._choices if source.is_cuda else None
        recipe = self._tools, stamps.digest(path), path, folder, source, choices
        entry = cache.Entry("object", recipe, self._cache)
        # Kept with the object, which is as slow the next time that it is used.
        remarks = entry.path.with_suffix(".remarks")
        _deliver(entry.obtain(make, rebuild=not (is_shared or target.exists())), target)
        with contextlib.suppress(OSError, ValueError):
            details, notice = json.loads(remarks.read_bytes())
            self._say(details)
            self._notices.append(notice)
        return str(target)

    def compile(self, sources: list[Source], is_edited_often: bool = False) -> list[str]:
        """Return the objects. Raises BuildError."""
        precompiles = is_edited_often and any(source.is_cuda for source in sources)
        if any(source.is_cuda for source in sources):
            self._choices = compiler.choices()
        is_small = len(sources) <= _MOST_PRECOMPILED
        if any(source.is_translated for source in sources):
            sources = [*sources, _connection(sources[0])]
        # CUDA sources first, since that is where refusals are.
        order = sorted(sources, key=lambda source: not source.is_cuda)
        jobs = [
            functools.partial(
                self._compile, each, precompiles and (is_small or self._target(each).exists())
            )
            for each in order
        ]
        objects = compilers.in_parallel(jobs)
        for notice in self._notices:
            compiler.tell_once(notice)
        return objects

    def link(self, objects: list[str], flags: list[str], name: str) -> None:
        """Leave the result as `name` in the build directory."""

        def make(output: Path) -> list[str]:
            self._say(compiler.link_quickly([*objects, *flags, "-o", str(output)], self._directory))
            named = (os.path.join(self._directory, flag) for flag in flags if flag[:1] != "-")
            return list(filter(os.path.isfile, named))

        recipe = self._tools, self._directory, list(map(stamps.digest, objects)), flags
        target = Path(self._directory, name)
        entry = cache.Entry("extension", recipe, self._cache)
        _deliver(entry.obtain(make, rebuild=not target.exists()), target)
        disown(target)


def connect(source: Source, compiled: str) -> None:
    """Add to an object what `Builder` adds to a library, since another tool is to link it."""
    with tempfile.TemporaryDirectory(prefix="uncuda-") as work:
        objects = Builder(work, verbose=False).compile([_connection(source)])
        joined = Path(work, "joined.o")
        compiler.run(["-r", "-nostdlib", compiled, *objects, "-o", str(joined)])
        _deliver(joined, Path(compiled))


def disown(library: str | Path) -> None:
    """Make it older than any source, so that a build with the real nvcc replaces it."""
    with contextlib.suppress(OSError):
        os.utime(library, (_LONG_AGO, _LONG_AGO))
