"""Compiles a CUDA source with clang: once for each side, which `uncuda-lower` then joins."""

from __future__ import annotations

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from uncuda._base import settings
from uncuda._base.paths import LIBRARIES
from uncuda._build import compilers
from uncuda._build.clang import Clang, system_headers
from uncuda.exceptions import BuildError

from . import precompiled, shared_objects, translation
from .source import Compiled, Setting, Source, split_preprocessing, with_standard

LOWER = LIBRARIES / "uncuda-lower"
_AS_GCC = [
    # This turns off the errors that clang alone has too, such as for narrowing.
    *("-Wno-everything", "-Wreturn-type", "-W#warnings", "-W#pragma-messages"),
    *("-fno-strict-return", "-fsized-deallocation", "-fbracket-depth=2048", "-fPIC"),
]
_CUDA = [
    *("-nocudainc", "-nocudalib", f"--cuda-path={os.devnull}", "-fsigned-char"),
    # Every release knows this one. Code sees the card's own number.
    *("--cuda-gpu-arch=sm_80", "--cuda-feature=+ptx70"),
    # From CUDA 9.2, launches go through `__cudaPushCallConfiguration`.
    *("-Xclang", "-target-sdk-version=11.0", "-Xclang", "-fcuda-allow-variadic-functions"),
    # With them, a precompiled function's host and device overloads are taken for one.
    *("-Xclang", "-fno-cxx-modules"),
    # `uncuda-lower` optimises, once it has joined the two sides' variables.
    *("-Xclang", "-disable-llvm-passes"),
]
_DEVICE = [
    *("--cuda-device-only", "-O2", "-fno-strict-aliasing"),
    *("-fno-math-errno", "-fno-builtin-printf"),
    # For the findings of `--sanitize`. They stay out of the code that runs without it.
    *("-Xclang", "-debug-info-kind=line-tables-only"),
    # clang would fold such casts and shifts of constants to no value at all. GCC gives the GPU's.
    *("-fno-strict-float-cast-overflow", "-Werror=shift-count-overflow"),
]
# Given a file of device code, clang emits the calls that name the kernels and variables.
_HOST = ["--cuda-host-only", "-Xclang", "-fcuda-include-gpubinary", "-Xclang", os.devnull]
# Programs get away with signed overflow under GCC where they would not under clang.
_HOST.append("-fwrapv")
# The translator has looked for these words. clang's own `__syncthreads` is a GPU's instruction.
_PRELUDE = b"""#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __syncthreads __uncuda_syncthreads
"""
# nvcc accepts these, and clang does not.
_NVCCS_LIBERTIES = (
    # Any but a number before a loop. It is only a hint, and macros in it have not been expanded.
    (
        re.compile(
            rb"#pragma unroll\b(?! *([1-9]\d*)? *\n(\s|# \d.*\n)*(for|while|do)\b)[^\n\\\"]*$",
            re.MULTILINE,
        ),
        b"",
    ),
    (re.compile(rb"__attribute__\(\(device\)\) +__shared__\b"), b"__shared__"),
    # C's spelling may stand among the other specifiers.
    (re.compile(rb"(__shared__ +(?:\w+ +)?)alignas\b"), rb"\1_Alignas"),
)
# They decide what a header declares, and how types are laid out.
_FOR_BOTH_SIDES = re.compile(
    r"-std=.*|-m(arch=|avx|sse|fma|f16c|bmi).*|-pthread"
    r"|-f(no-)?(short-enums|short-wchar|pack-struct.*|ms-extensions|operator-names|char8_t"
    r"|(template|constexpr)-depth.*|diagnostics-color.*)"
)
# Not `-m`, with which a file in the program's folder could hide one of Python's modules.
_COMPILE_DEFERRED = (
    "import sys; sys.path = [*filter(None, sys.path)]; "
    "from uncuda._cuda_source.deferred import main; main()"
)
_INSTRUMENTS = re.compile(r"-fsanitize=|--coverage|-fprofile-(arcs|generate)")
_PARALLEL = re.compile(rb"\bomp\s+parallel|\bat::parallel_(for|reduce)")
_UNKNOWN_FLAG = re.compile(r"error: (?:unknown argument|unsupported option):? '([^']+)'")


def uses_fibers() -> bool:
    return not settings.switch("SPLIT_KERNELS", True)


def _command(clang: Clang) -> list[str]:
    # Later releases name some templates in a way that GCC, which built torch, does not.
    compatible = ["-fclang-abi-compat=17"] if clang.release >= 18 else []
    return [clang.program, "--no-default-config", *_AS_GCC, *compatible]


def _known(clang: Clang, flags: list[str]) -> tuple[list[str], str]:
    """Leaves out GCC's warnings and LTO, and the flags that clang lacks, which it names."""
    if flag := next(filter(_INSTRUMENTS.match, flags), None):
        raise BuildError(f"{flag} needs the runtime library of the compiler that links")
    flags = [flag for flag in flags if not re.match(r"-W(?![lpa],)|-pedantic|-flto", flag)]
    if all(re.fullmatch(r"-(O\d|g\d?|fPIC|std=.*)", flag) for flag in flags):
        return flags, ""
    said = compilers.execute([clang.program, "-###", *flags, "-c", "-x", "c++", os.devnull]).stderr
    unknown = _UNKNOWN_FLAG.findall(said.decode(errors="replace"))
    notes = (f"uncuda: clang lacks {flag}, so that is left out\n" for flag in unknown)
    return [flag for flag in flags if flag not in unknown], "".join(notes)


def _mended(text: bytes, errors: bytes) -> bytes:
    """Respells what clang has just rejected, where nvcc would not have."""
    if shared_objects.REJECTION.encode() in errors:
        text = shared_objects.in_unions(text)
    # clang 16 takes none after `__device__`, where Thrust has some.
    if b"'deprecated' attribute cannot be applied to types" in errors:
        text = re.sub(rb'\[\[deprecated(\("[^"\n]*"\))?\]\]', b"", text)
    # In a template, nvcc lets the host use a constructor of the device's that does nothing.
    if b"constructor not viable: call to __device__ function from __host__" in errors:
        text = re.sub(rb"(__attribute__\(\(device)(\)\)\s+\w+\(\)\s*\{\s*\})", rb"\1, host\2", text)
    # A guide has no code, as for `std::array{1, 2}`, but older releases give it to the host alone.
    for name in set(re.findall(rb"__host__ function '<deduction guide for (\w+)>", errors)):
        guide = rb"(?:explicit\s+)?\b%b\s*\([^;{}]*\)\s*->\s*%b\s*<" % (name, name)
        text = re.sub(guide, rb"__attribute__((host, device)) \g<0>", text)
    # As in `constexpr int n = reference.kStatic`, which needs no object.
    for name in set(re.findall(rb"constexpr variable '(\w+)' must be initialized", errors)):
        of_member = rb"(?<!static )constexpr(?= [^;=(){}]*\b%b *=[^;]*\w\.[A-Za-z_])" % name
        text = re.sub(of_member, b"const", text)
    # A template keeps the linkage of its first declaration.
    for name in set(re.findall(rb"static declaration of '(\w+)' follows non-static", errors)):
        of_template = rb"(\btemplate\b[^;{}]*?)\bstatic\b(?=[^;{}]*\b%b *\()" % name
        text = re.sub(of_template, rb"\1", text)
    return text


def _front_end(
    clang: Clang,
    source: Source,
    setting: Setting,
    preprocessing: list[str],
    flags: list[str],
    output: Sequence[str],
) -> Compiled:
    language = "cuda" if source.is_cuda else "c++"
    command = [*_command(clang), *with_standard(flags)]
    translated = translation.translate(
        command,
        [*preprocessing, "-x", language],
        source.path,
        setting.folder,
        is_cuda=source.is_cuda,
        wrap_kernels=False,
    )
    text, prelude = translated.text, _PRELUDE if source.is_cuda else b""
    for pattern, replacement in _NVCCS_LIBERTIES if source.is_cuda else ():
        text = pattern.sub(replacement, text)
    # Not as preprocessed text, in which later releases would not expand the prelude's macros.
    command += ["-undef", "-x", language]
    with tempfile.TemporaryDirectory(prefix="uncuda-") as work:
        if setting.precompiles:
            libraries = translation.library_folders(preprocessing)
            text, using = precompiled.shorten(clang, command, prelude, text, libraries)
            command += using
        file = Path(work, os.path.basename(source.path))
        command += ["-c", str(file), *output]
        file.write_bytes(prelude + text)
        result = compilers.execute(command, setting.folder)
        if (mended := _mended(text, result.stderr)) != text:
            file.write_bytes(prelude + mended)
            result = compilers.execute(command, setting.folder)
    return Compiled(translated.warnings + translation.messages(result), translated.files)


def compile_cpp(clang: Clang, source: Source, output: str, setting: Setting) -> Compiled:
    """For a source that has no device code. Raises BuildError."""
    preprocessing, others = split_preprocessing([*source.flags, *source.host_flags])
    preprocessing += system_headers(clang)
    flags, _ = _known(clang, others)
    return _front_end(clang, source, setting, preprocessing, flags, ["-o", output])


def compile_cuda(clang: Clang, source: Source, output: str, setting: Setting) -> Compiled:
    """Raises BuildError."""
    preprocessing, others = split_preprocessing([*source.flags, *source.host_flags])
    preprocessing += ["-D__NVCC__", f"-isystem{clang.headers}/cuda_wrappers"]
    preprocessing += system_headers(clang)
    given, details = _known(clang, [flag for flag in others if flag != "-fopenmp"])
    host = [*_CUDA, *_HOST, "-ffp-contract=off", *given]
    device = [*_CUDA, *_DEVICE, *filter(_FOR_BOTH_SIDES.fullmatch, given)]
    device.append(f"-ffp-contract={'fast' if source.fuses else 'off'}")
    as_card = ["-U__CUDA_ARCH__", f"-D__CUDA_ARCH__={translation.architecture()}"]
    # Its forms of `printf` and `memcpy` are for the host.
    as_card.append("-U_FORTIFY_SOURCE")

    link_flags = []
    if source.uses_openmp:
        # Without clang's omp.h, GCC's is read, which gives this attribute arguments.
        preprocessing += ["-D_OPENMP=201511", "-D__malloc__(...)=__malloc__"]
        # Anything but a program may be loaded beside GCC's runtime, as torch's is.
        if setting.makes_program and (runtime := clang.openmp_library):
            host.append("-fopenmp")
            link_flags = [str(runtime), f"-Wl,-rpath,{runtime.parent}"]

    with tempfile.TemporaryDirectory(prefix="uncuda-") as work:
        bitcode = {name: os.path.join(work, f"{name}.bc") for name in ("host", "device", "lowered")}

        def side(name: str, macros: list[str], flags: list[str]) -> Compiled:
            to_bitcode = ["-emit-llvm", "-o", bitcode[name]]
            return _front_end(clang, source, setting, [*macros, *preprocessing], flags, to_bitcode)

        try:
            on_host, on_device = compilers.in_parallel(
                [
                    functools.partial(side, "host", [], host),
                    functools.partial(side, "device", as_card, device),
                ]
            )
            details += _lower(clang, source, [*bitcode.values(), _level(given)])
        finally:
            for name, path in bitcode.items():
                if setting.keep is not None and os.path.exists(path):
                    shutil.copyfile(path, f"{setting.keep}.{name}.bc")
        generate = generation(clang.program, bitcode["lowered"], output)
        translation.messages(compilers.execute(generate, setting.folder))
    files = list(dict.fromkeys(on_host.dependencies + on_device.dependencies))
    notice = ""
    if source.uses_openmp and not link_flags and _has_parallel_loops(files, preprocessing):
        notice = (
            f"uncuda: OpenMP in the host code of {source.path} runs on one thread; move that "
            "code to a .cpp file, or install clang's libomp and build a program in one step\n"
        )
    return Compiled(on_host.warnings or on_device.warnings, files, details, notice, link_flags)


def _has_parallel_loops(files: list[str], flags: list[str]) -> bool:
    """Projects give `-fopenmp` to every source. torch's own loops count only if they are used."""
    libraries = tuple(map(os.fsdecode, translation.library_folders(flags)))
    own = (Path(file) for file in files if not file.startswith(libraries) and "/c++/" not in file)
    return any(_PARALLEL.search(file.read_bytes()) for file in own)


def _level(flags: list[str]) -> str:
    """The host code's optimisation, as one of LLVM's four numbers."""
    last = ["-O0", *(flag for flag in flags if flag.startswith("-O"))][-1]
    return {"-O0": last, "-O": "-O1", "-Og": "-O1", "-O1": last, "-O3": last}.get(last, "-O2")


def _lower(clang: Clang, source: Source, words: list[str]) -> str:
    """Returns what it says of the kernels that are left to fibers."""
    options = ["--fibers"] if uses_fibers() else []
    options += ["--relocatable"] if source.is_relocatable else []
    options += ["--", sys.executable, "-c", _COMPILE_DEFERRED, clang.program, clang.library]
    result = compilers.execute([str(LOWER), clang.library, *words, *options])
    return "".join(f"uncuda: {source.path}: {line}\n" for line in notes_of(result))


def notes_of(lowering: subprocess.CompletedProcess[bytes]) -> list[str]:
    """Raises BuildError if `uncuda-lower` has failed."""
    translation.messages(lowering)
    return lowering.stdout.decode(errors="replace").splitlines()


def generation(clang: str, lowered: str, output: str) -> list[str]:
    """The command that makes an object of bitcode which has been optimised."""
    flags = ["--no-default-config", "-w", "-c", "-fPIC", "-O2", "-Xclang", "-disable-llvm-passes"]
    if platform.machine() == "x86_64":
        # It gains little, and its time grows with the square of a function's length.
        flags += ["-mllvm", "-disable-x86-domain-reassignment"]
    return [clang, *flags, lowered, "-o", output]
