"""Compiles a source once, with the host's compiler. The translator wraps its kernels."""

from __future__ import annotations

import re
import tempfile

from uncuda._build import compilers

from . import translation
from .source import Compiled, Source, split_preprocessing, with_standard

_FOR_KERNELS = [
    "-O3",
    "-march=native",
    "-fno-strict-aliasing",
    "-fno-trapping-math",
    "-fno-math-errno",
    "-fsigned-char",
    # With these, GCC lets a function without its `return` pass, as it does at nvcc's default -O0.
    *("-fsanitize=unreachable", "-fsanitize-undefined-trap-on-error"),
]
# They would reach the kernels.
_HOST_ONLY = re.compile(r"-O.*|-f(fast-math|finite-math-only|(unsafe|associative)-math.*)")


def _flags(source: Source) -> list[str]:
    if not source.is_cuda:
        return [*source.flags, *source.host_flags]
    return [
        *source.flags,
        *(flag for flag in source.host_flags if not _HOST_ONLY.fullmatch(flag)),
        *_FOR_KERNELS,
        *([] if source.fuses else ["-ffp-contract=off"]),
        f"-D__CUDA_ARCH__={translation.architecture()}",
        # Libraries would take this for leave to use nvcc's extensions, but CMake asks for it.
        *(["-D__NVCC__"] if source.path.endswith("CMakeCUDACompilerId.cu") else []),
    ]


def preprocess(source: Source) -> translation.Translation:
    """With the macros of device code, as in nvcc. Raises BuildError."""
    flags = [*with_standard(_flags(source)), "-x", "c++"]
    return translation.translate(
        compilers.find(), flags, source.path, None, is_cuda=source.is_cuda, wrap_kernels=False
    )


def compile_source(source: Source, output: str, folder: str | None) -> Compiled:
    flags = [*with_standard(_flags(source)), "-fPIC"]
    if not source.is_translated:
        preprocessed = compilers.run(["-E", *flags, source.path], folder)
        result = compilers.run([*flags, "-c", source.path, "-o", output], folder)
        files = translation.files_read(preprocessed.stdout, folder)
        return Compiled(translation.messages(result), files)
    translated = translation.translate(
        compilers.find(),
        [*flags, "-x", "c++"],
        source.path,
        folder,
        is_cuda=source.is_cuda,
        wrap_kernels=True,
        is_relocatable=source.is_relocatable,
    )
    with tempfile.NamedTemporaryFile(prefix="uncuda-", suffix=".ii") as file:
        file.write(translated.text)
        file.flush()
        _, others = split_preprocessing(flags)
        text = ["-c", "-x", "c++-cpp-output", file.name]
        result = compilers.run([*others, *text, "-o", output], folder)
    return Compiled(translated.warnings + translation.messages(result), translated.files)
