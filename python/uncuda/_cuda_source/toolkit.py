"""A folder that serves as CUDA_HOME, and the variables that lead build tools to it."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from uncuda._base import paths, settings
from uncuda._base.files import write_atomically
from uncuda._build import cache, stamps, systems
from uncuda._tables.gpus import NOMINAL_CAPABILITY

#: The toolkit's. Linking one means linking the engine, and the compiler refuses what that lacks.
LIBRARIES = (
    *("cuda", "cudart", "cudadevrt", "culibos", "cublas", "cublasLt", "curand", "cufft"),
    *("cusparse", "cusolver", "nvrtc", "nvToolsExt", "nvidia-ml"),
)
# Some tools read these before CUDA_HOME, so they must not go on naming a real toolkit.
_OTHER_HOMES = (
    *("CUDA_ROOT", "CUDA_DIR", "CUDA_INSTALL_PATH", "CUDA_BIN_PATH", "CUDA_TOOLKIT_ROOT"),
    *("CUDA_TOOLKIT_ROOT_DIR", "CUDAToolkit_ROOT"),
)
# For a host compiler that is given no folder, or one that does not exist. CMake would leave the
# toolkit's own folders out of its commands, if the compiler knew them while it configured.
_IMPLICIT = {"CPLUS_INCLUDE_PATH": "implicit/include", "LIBRARY_PATH": "implicit/lib"}
# Not `-m`, with which a file in the project's folder could hide one of Python's modules.
_MAIN = (
    "import sys; sys.path = [*filter(None, sys.path)]; "
    "from uncuda._cuda_source.driver import main; sys.exit(main(sys.argv[1:]))"
)
# pip hides the installed packages from an isolated build.
_NVCC = f"""#!/bin/sh
case $PYTHONPATH in *pip-build-env-*) unset PYTHONPATH PYTHONNOUSERSITE ;; esac
exec {shlex.quote(sys.executable)} -c '{_MAIN}' "$@"
"""
# CMake puts it before the C++ compiler. An extension's C++ files need torch's names translated too.
_LAUNCHER = """#!/bin/sh
case "$*" in */torch/include*" -fPIC"*" -c "*.cpp | */torch/include*" -fPIC"*" -c "*.c[cx]*)
  while [ "${2#-}" = "$2" ]; do shift; done
  export CXX="$1"
  shift
  exec "${0%/*}/nvcc" -forward-unknown-opts "$@" ;;
esac
exec "$@"
"""
_ENGINE_COPY = "engine.dylib"
_DEVICE_QUERY = """#!/bin/sh
set -f -- ${{{}:-0 {} {}}}
echo "$2$3"
""".format(settings.CARD, *NOMINAL_CAPABILITY)


def _library_files() -> list[str]:
    endings = systems.HERE.suffix, "_static.a"
    names = [f"lib{name}{ending}" for name in LIBRARIES for ending in endings]
    return [f"{folder}/{name}" for folder in ("lib64", "implicit/lib") for name in names]


def _files() -> dict[str, str]:
    files = {"bin/nvcc": _NVCC, "bin/__nvcc_device_query": _DEVICE_QUERY}
    files["bin/uncuda-launcher"] = _LAUNCHER
    if systems.HERE.has_linker_scripts:
        # The engine has no soname, so programs get its whole path.
        files |= dict.fromkeys(_library_files(), f'INPUT("{systems.ENGINE}")\n')
    return files


def _links() -> dict[str, Path]:
    headers = paths.INCLUDE / "uncuda/cuda"
    # Our assert.h is for device code, and must not hide the system's.
    targets = {name: headers / name for name in os.listdir(headers) if name != "assert.h"}
    links = {"lib": Path("lib64")}
    if not systems.HERE.has_linker_scripts:
        links |= {
            name: Path(os.path.relpath(_ENGINE_COPY, os.path.dirname(name)))
            for name in _library_files()
        }
    for name, target in (targets | {"uncuda": headers.parent}).items():
        links[f"include/{name}"] = links[f"implicit/include/{name}"] = target
    return links


def _copy_engine(copy: Path) -> None:
    """On macOS, a program records the name that is written in the library that it links with.

    That name is the engine's whole path in this copy, so that a program needs no rpath.
    """
    import shutil
    import tempfile

    from uncuda._build import compilers

    with tempfile.TemporaryDirectory(dir=copy.parent) as work:
        made = shutil.copy(systems.ENGINE, work)
        if (
            compilers.execute(["install_name_tool", "-id", str(systems.ENGINE), made]).returncode
            == 0
        ):
            os.replace(made, copy)


def home() -> Path:
    """Made in the cache for each installation, and mended if it is damaged."""
    files, links = _files(), _links()
    copies_engine = not systems.HERE.has_linker_scripts and systems.ENGINE.exists()
    engine = copies_engine and stamps.digest(systems.ENGINE)
    key = hashlib.sha256(repr((files, sorted(links.items()), engine)).encode()).hexdigest()[:20]
    folder = cache.folder() / f"toolkit-{key}"
    # CMake looks for nvvm/libdevice.
    parts = "bin", "include", "lib64", "nvvm", "nvvm/libdevice", "implicit", *_IMPLICIT.values()
    for name in ("", *parts):
        if (folder / name).is_symlink():
            (folder / name).unlink(missing_ok=True)
        (folder / name).mkdir(mode=0o755, exist_ok=True)
    for name, text in files.items():
        file = folder / name
        if not file.is_file() or file.read_bytes() != os.fsencode(text):
            write_atomically(file, os.fsencode(text))
        if name.startswith("bin/") and not os.access(file, os.X_OK):
            file.chmod(0o755)
    for name, target in links.items():
        link = folder / name
        if not (link.is_symlink() and link.readlink() == target):
            link.unlink(missing_ok=True)
            with contextlib.suppress(FileExistsError):
                link.symlink_to(target)
    if copies_engine and not (folder / _ENGINE_COPY).exists():
        _copy_engine(folder / _ENGINE_COPY)
    return folder


def variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Raises UncudaError or OSError if the cache cannot hold the folder."""
    folder = home()
    homes = ["CUDA_HOME", "CUDA_PATH", *(name for name in _OTHER_HOMES if name in environment)]
    found = dict.fromkeys(homes, str(folder)) | {"CUDACXX": str(folder / "bin/nvcc")}
    for name, part in {"PATH": "bin", **_IMPLICIT}.items():
        earlier = environment.get(name, os.defpath if name == "PATH" else "")
        found[name] = os.pathsep.join(filter(None, (str(folder / part), earlier)))
    launchers = str(folder / "bin/uncuda-launcher"), environment.get("CMAKE_CXX_COMPILER_LAUNCHER")
    return found | {"CMAKE_CXX_COMPILER_LAUNCHER": ";".join(filter(None, launchers))}
