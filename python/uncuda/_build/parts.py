"""A compiled part for the installed torch: from the cache, or built now."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import torch

from uncuda import _core
from uncuda._base.log import say
from uncuda.exceptions import BuildError
from . import cache

PARTS = {"sim": "the virtual GPU", "half": "the half-precision kernels"}
_SOURCES = Path(_core.__file__).parent / "src"
# So that the processes of a job do not each repeat a build that fails.
_FAILURE_REMEMBERED_S = 600


def _key(part: str) -> str:
    digest = hashlib.sha256()
    build = (torch.__version__, torch.version.git_version, os.uname().machine, sys.platform)
    digest.update(repr((*build, torch._C._GLIBCXX_USE_CXX11_ABI, torch._C._cxx_flags())).encode())
    for path in (*sorted((_SOURCES / part).iterdir()), Path(__file__).with_name("toolchain.py")):
        with contextlib.suppress(FileNotFoundError):
            digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:20]


def _compile(part: str, library: Path, quiet: bool) -> None:
    from . import toolchain

    sources = sorted((_SOURCES / part).glob("*.cpp"))
    line = f"compiling {PARTS[part]} for torch {torch.__version__}, once"
    on_terminal = not quiet and sys.stderr is not None and sys.stderr.isatty()

    def progress(done: int) -> None:
        if on_terminal:
            end = "\n" if done == len(sources) else ""
            print(f"\runcuda: {line}: {done}/{len(sources)}", end=end, file=sys.stderr, flush=True)

    toolchain.find_compiler()
    if not (quiet or on_terminal):
        say(line)
    progress(0)
    for abandoned in library.parent.glob(f"{library.stem}.building-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(
        dir=library.parent, prefix=f"{library.stem}.building-"
    ) as work:
        built = Path(work, library.name)
        toolchain.compile_library(sources, built, progress)
        built.chmod(0o755)
        with built.open("rb") as file:
            os.fsync(file.fileno())
        built.replace(library)


def _compile_unless_it_just_failed(part: str, library: Path, quiet: bool, retry: bool) -> None:
    log = library.with_suffix(".log")
    compiler = f"CXX={os.environ.get('CXX', '')}"
    if not retry and log.exists() and time.time() - log.stat().st_mtime < _FAILURE_REMEMBERED_S:
        used, summary, *_ = [*log.read_text(errors="replace").splitlines(), "", ""]
        if used == compiler:
            raise BuildError(f"{summary} (see {log}; `uncuda build` tries again)")
    try:
        _compile(part, library, quiet)
    except BuildError as error:
        if not error.log:
            raise
        log.write_text(f"{compiler}\n{error}\n{error.log}", errors="replace")
        raise BuildError(f"{error} (see {log})") from None
    log.unlink(missing_ok=True)


def library_path(
    part: str, quiet: bool = False, retry: bool = False, rebuild: bool = False
) -> Path:
    """A library appears in the cache only when it is complete, by a rename."""

    def on_wait() -> None:
        if not quiet:
            say(f"waiting for another process to compile {PARTS[part]}")

    try:
        library = cache.folder() / f"{part}-{_key(part)}.so"
        if rebuild or not library.exists():
            with cache.locked(library.with_suffix(".lock"), on_wait):
                if rebuild or not library.exists():
                    _compile_unless_it_just_failed(part, library, quiet, retry)
        cache.check_private(library)
    except OSError as error:
        raise BuildError(f"the cache cannot be used ({error}); set UNCUDA_CACHE_DIR") from None
    return library
