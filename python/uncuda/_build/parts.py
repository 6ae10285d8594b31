"""The parts that are compiled against the installed torch: from the cache, or built now."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import torch

from uncuda._base import paths, progress
from uncuda._base.release import torch_release
from uncuda._tables.torch_releases import OLDEST_COMPLETE_TORCH
from uncuda.exceptions import BuildError

from . import against_torch, cache, compilers, stamps

PARTS = {"sim": "the virtual GPU", "half": "the half-precision kernels"}
_SHARED_HEADERS = {
    "half": ("uncuda/cuda/parts/bits.h", "uncuda/cuda/parts/rounding.h"),
    "sim": ("uncuda/checks/events.h",),
}
# So that the processes of a job do not each repeat a build that fails.
_FAILURE_REMEMBERED_S = 600

_ready: dict[str, Path] = {}


def sources_of(part: str) -> list[Path]:
    shared = (paths.INCLUDE / name for name in _SHARED_HEADERS.get(part, ()))
    return [*sorted((paths.SOURCES / part).glob("*.*")), *shared]


def _recipe(part: str) -> object:
    """It has no paths and no compiler, so that a cache can be moved, and used without one."""
    recipes = (Path(__file__).with_name(name) for name in ("against_torch.py", "systems.py"))
    files = (*sources_of(part), *recipes)
    return (
        (torch.__version__, torch.version.git_version, os.uname().machine, sys.platform),
        (torch._C._GLIBCXX_USE_CXX11_ABI, torch._C._cxx_flags()),
        [(path.name, stamps.digest(path)) for path in files],
    )


class _Build:
    def __init__(self, part: str, quiet: bool, retry: bool) -> None:
        self.part = part
        self._quiet = quiet
        self._retry = retry
        self.entry = cache.Entry(part, _recipe(part))
        self._log = self.entry.path.with_suffix(".log")

    def _say(self, text: str) -> None:
        if not self._quiet:
            progress.say_above_bar(text)

    def _raise_recent_failure(self, compiler: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            used, summary, *_ = [*self._log.read_text(errors="replace").splitlines(), "", ""]
            if used == compiler and time.time() - self._log.stat().st_mtime < _FAILURE_REMEMBERED_S:
                raise BuildError(f"{summary} (see {self._log}; `uncuda build` tries again)")

    def _compile(self, output: Path) -> list[str]:
        compiler = f"CXX={os.environ.get('CXX', '')}"
        if not self._retry:
            self._raise_recent_failure(compiler)
        compilers.find()
        self._say(f"compiling {PARTS[self.part]} for torch {torch.__version__}, once")
        try:
            against_torch.compile_library(self.part, output)
        except BuildError as error:
            if not error.log:
                raise
            self._log.write_text(f"{compiler}\n{error}\n{error.log}", errors="replace")
            raise BuildError(f"{error} (see {self._log})") from None
        self._log.unlink(missing_ok=True)
        return []

    def run(self, rebuild: bool) -> BuildError | None:
        waiting = f"waiting for another process to compile {PARTS[self.part]}"
        try:
            _ready[self.part] = self.entry.obtain(
                self._compile, lambda: self._say(waiting), rebuild
            )
        except BuildError as error:
            return error
        return None


def prepare(
    parts: Sequence[str], quiet: bool = False, retry: bool = False, rebuild: bool = False
) -> list[BuildError]:
    """Compile side by side those that are missing or damaged. One's failure spares the others."""
    if torch_release() < OLDEST_COMPLETE_TORCH:
        oldest = ".".join(map(str, OLDEST_COMPLETE_TORCH))
        return [
            BuildError(
                f"compiling {PARTS[part]} takes torch {oldest} or later, not {torch.__version__}"
            )
            for part in parts
        ]
    builds = []
    for part in parts:
        if rebuild or part not in _ready:
            build = _Build(part, quiet, retry)
            if rebuild or not build.entry.is_current():
                builds.append(functools.partial(build.run, rebuild))
            else:
                _ready[part] = build.entry.path
    if not builds:
        return []
    with progress.long_wait(
        "compiling (about half a minute)", len(builds), "done", shown=not quiet
    ) as tick:
        return list(filter(None, compilers.in_parallel(builds, tick)))


def library_path(part: str, quiet: bool = False) -> Path:
    for failure in prepare([part], quiet):
        raise failure
    return _ready[part]
