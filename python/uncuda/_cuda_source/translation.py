"""Preprocesses a source against our headers, and translates the text or refuses it."""

from __future__ import annotations

import functools
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from uncuda import _kernels
from uncuda._base.paths import INCLUDE
from uncuda._base.settings import CARD
from uncuda._build import cccl, clang, compilers
from uncuda._tables import cuda_release
from uncuda._tables.gpus import NOMINAL_CAPABILITY
from uncuda.exceptions import BuildError

_START_OF_FILE = re.compile(rb'\n# [01] "(.*)"')
_OCTAL = re.compile(rb"\\([23][0-7][0-7])")
_COLOURS = re.compile(r"\x1b\[[\d;]*[mK]")
_UNDECLARED = re.compile(
    r"^(.+?):(\d+):\d+: error: (?:\W(\w+)\W (?:was not declared|does not name|has not been)"
    r"|(?:use of undeclared identifier|unknown type name|no member named) '(\w+)')",
    re.MULTILINE,
)
_OUR_HEADERS = [f"-I{INCLUDE / folder}" for folder in ("uncuda/cuda", "uncuda/torch", "")]
_AS_NVCC = [
    "-D__CUDACC__",
    f"-D__CUDACC_VER_MAJOR__={cuda_release.MAJOR}",
    f"-D__CUDACC_VER_MINOR__={cuda_release.MINOR}",
    "-D__CUDACC_VER_BUILD__=0",
    *("-include", "cuda_runtime.h"),
]


class ClangIsNeeded(BuildError):
    """The host's compiler was given a source that only clang can build."""


@dataclass
class Translation:
    text: bytes
    warnings: str
    #: Every file that was read.
    files: list[str]


def architecture() -> int:
    """The chosen card's `__CUDA_ARCH__`."""
    card = re.match(r"\d+ (\d+) (\d+) ", os.environ.get(CARD, ""))
    major, minor = map(int, card.groups()) if card else NOMINAL_CAPABILITY
    return 100 * major + 10 * minor


def include_folders(flags: list[str]) -> list[str]:
    folders = []
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        if match := re.fullmatch(r"(?:-I|-isystem)(.*)", flag):
            folders.append(match[1] or following)
    return folders


def library_folders(flags: list[str]) -> list[bytes]:
    """Build tools name torch's and Python's headers with a plain -I."""
    signs = ("ATen/core/Tensor.h", "torch/all.h", "Python.h")
    theirs = [
        folder
        for folder in include_folders(flags)
        if any(Path(folder, sign).exists() for sign in signs)
    ]
    # GCC may resolve the links in a system header's path.
    folders = dict.fromkeys((str(INCLUDE), *theirs, *map(os.path.realpath, theirs)))
    return list(map(os.fsencode, folders))


def _undeclared_names(errors: str) -> Iterator[tuple[bytes, int, str, str]]:
    """The first that each refused feature has."""
    seen = set()
    for file, line, before, after in _UNDECLARED.findall(_COLOURS.sub("", errors)):
        found = _kernels.explain_undeclared(before or after)
        if found and found[1] not in seen:
            seen.add(found[1])
            yield os.fsencode(file), int(line), *found


def messages(result: subprocess.CompletedProcess[bytes]) -> str:
    """Raises them, if the compiler failed."""
    text = result.stderr.decode(errors="replace")
    if result.returncode != 0:
        # The translator leaves these in code that cannot run, in case it is emitted.
        if refusals := dict.fromkeys(re.findall(r"uncuda-refusal-((?:[0-9a-f]{2})+)", text)):
            text = "\n".join(os.fsdecode(bytes.fromhex(refusal)) for refusal in refusals)
        _refuse(_undeclared_names(text))
        raise BuildError(text.rstrip() or f"{result.args[0]} ended with status {result.returncode}")
    return text


def files_read(preprocessed: bytes, folder: str | None) -> list[str]:
    names = dict.fromkeys(_START_OF_FILE.findall(b"\n" + preprocessed))
    # They are spelled as C's strings.
    paths = (os.fsdecode(name.decode("unicode_escape").encode("latin-1")) for name in names)
    return list(filter(os.path.isfile, (os.path.join(folder or "", path) for path in paths)))


def _with_plain_names(preprocessed: bytes) -> bytes:
    """clang writes the bytes of a file's name that are not ASCII in octal, and GCC does not."""

    def plain(marker: re.Match[bytes]) -> bytes:
        return _OCTAL.sub(lambda byte: bytes([int(byte[1], 8)]), marker[0])

    if not _OCTAL.search(preprocessed):
        return preprocessed
    return re.sub(rb'\n# \d+ "[^\\\n]*\\[23].*', plain, b"\n" + preprocessed)[1:]


def _nvidia_header(files: list[str]) -> str | None:
    """The folder alone does not tell: conda and Debian mix them with other libraries' headers."""

    @functools.cache
    def is_in_toolkit(folder: str) -> bool:
        places = (Path(folder), *Path(folder).parents)
        return INCLUDE not in places and any(
            (place / "cuda_runtime_api.h").exists() for place in places[:4]
        )

    for path in files:
        if is_in_toolkit(os.path.dirname(path)) and not cccl.has_file(Path(path)):
            with open(path, "rb") as file:
                if re.search(rb"(?i)copyright.*nvidia", file.read(1000)):
                    return path
    return None


def _refuse(refusals: Iterable[tuple[bytes, int, str, str]]) -> None:
    if lines := [
        f"{os.fsdecode(file)}:{line}: error: {feature} cannot run on the virtual GPU; {advice}"
        for file, line, feature, advice in refusals
    ]:
        raise BuildError("\n".join(lines))


def _refuse_without_cccl(errors: bytes, lacks_clang: bool) -> None:
    """Only if a header was not found, since a project may bring a copy of its own."""
    text = _COLOURS.sub("", os.fsdecode(errors))
    missing = re.search(r"^(.*:\d+):\d+: fatal error: '?([^':]+)", text, re.MULTILINE)
    if missing and (library := cccl.library_of(missing[2])):
        if lacks_clang:
            raise ClangIsNeeded(
                f"{missing[1]}: error: {library} cannot run on the virtual GPU without clang; "
                f"{clang.HOW_TO_INSTALL}"
            )
        raise BuildError(f"{missing[1]}: error: {library} is missing; {cccl.HOW_TO_INSTALL}")


def translate(
    compiler: list[str],
    flags: list[str],
    path: str,
    folder: str | None,
    *,
    is_cuda: bool,
    wrap_kernels: bool,
    is_relocatable: bool = False,
) -> Translation:
    """`flags` include the language. Raises BuildError."""
    ours = [*_OUR_HEADERS, *(_AS_NVCC if is_cuda else [])]
    if is_cuda:
        ours.append(f"-D__CUDA_ARCH_LIST__={architecture()}")
    # CCCL tells host code from device code by compiling it twice.
    installed = None if is_cuda and wrap_kernels else cccl.folder()
    if installed:
        # After the folders of a project, which may bring a copy of its own.
        ours += [f"-isystem{INCLUDE}/uncuda/cccl", f"-isystem{installed}"]
    result = compilers.execute([*compiler, "-E", "-dI", *ours, *flags, path], folder)
    preprocessed = _with_plain_names(result.stdout)
    # Even if that failed: the header that is missing may be one that is refused.
    text, refusals = _kernels.translate(
        preprocessed, library_folders(flags), "sim", wrap_kernels, is_relocatable
    )
    _refuse(refusals)
    if not installed:
        _refuse_without_cccl(result.stderr, lacks_clang=is_cuda and wrap_kernels)
    files = files_read(preprocessed, folder)
    if header := _nvidia_header(files):
        raise BuildError(
            f"{path}: error: NVIDIA's header {header} cannot be used on the virtual GPU, "
            "and uncuda has none of that name; remove the #include that leads to it"
        )
    return Translation(text, messages(result), files)
