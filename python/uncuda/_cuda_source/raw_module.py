"""Compiles CUDA source that has no host code, as NVRTC is given it, and launches its kernels."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from uncuda._base.files import write_atomically
from uncuda._base.paths import INCLUDE
from uncuda._build import cache, compilers
from uncuda.exceptions import BuildError

from . import arguments, compiler, extension, translation
from .source import Setting, Source, with_standard

_FILE = "kernel.cu"
_AS_DEVICE_CODE = ("-default-device", "--device-as-default-execution-space")
_ONLY_NVRTCS = re.compile(r"--?(device-int128|builtin-[\w=-]+|minimal|pch|no-source-include)")
# NVRTC has no standard headers, so programs define these themselves, as types of the same size.
_STANDARD_TYPE = r"(?:u?int(?:8|16|32|64|ptr)_t|size_t|ptrdiff_t)"
_OWN_STANDARD_TYPE = re.compile(
    rf"^[ \t]*(typedef[\w \t]+\b{_STANDARD_TYPE}|using[ \t]+{_STANDARD_TYPE}[ \t]*=[\w \t]+) *;",
    re.MULTILINE,
)
_VARIABLE = re.compile(r"\b__(?:device|constant|managed)__\s[^(){};=\[]*\b(\w+)\s*[\[=;{]")
_MARKER = re.compile(r'^# \d+ "(.*)"(.*)$', re.MULTILINE)
_TOKEN = re.compile(r"""^#.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+'|\w+|\S""", re.MULTILINE)
_C_LINKAGE = ["extern", '"C"']
# CUDA's vector types ask for the most.
_ALIGNMENT = 64


def _own_tokens(preprocessed: str) -> Iterator[str]:
    is_own: dict[str, bool] = {}
    parts = _MARKER.split(preprocessed)
    for file, flags, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if is_own.setdefault(file, "3" not in flags and not file.startswith(str(INCLUDE))):
            yield from (token for token in _TOKEN.findall(text) if token[0] != "#")


def _global_declarations(tokens: Iterator[str]) -> Iterator[list[str]]:
    """Each has its opening brackets but not their contents, and the linkage of its block."""
    depth, words = 0, list[str]()
    linkage: list[str] = []
    for token in tokens:
        if depth == 0 and token == "{" and words == _C_LINKAGE:
            linkage, words = words, []
        elif depth == 0 and token == "}":
            linkage = []
        else:
            words += [token] if depth == 0 else []
            depth += (token in "([{") - (token in ")]}")
            if depth == 0 and token in ";}":
                yield linkage + words
                words = []


def _kernel_name(words: list[str]) -> str | None:
    """As on a GPU, only a kernel with C's linkage is known by its plain name."""
    if words[:2] != _C_LINKAGE or "__global__" not in words or words[-1] != "{":
        return None
    called = [name for name, after in itertools.pairwise(words) if after == "("]
    return next((name for name in reversed(called) if name != "__attribute__"), None)


def _symbol_table(source: Source, code: str, name_expressions: Sequence[str]) -> str:
    flags = [*with_standard(source.flags), f"-D__CUDA_ARCH__={translation.architecture()}"]
    preprocessed = translation.translate(
        compilers.find(), [*flags, "-x", "c++"], source.path, None, is_cuda=True, wrap_kernels=False
    ).text.decode(errors="replace")
    declarations = list(_global_declarations(_own_tokens(preprocessed)))
    kernels = [*filter(None, map(_kernel_name, declarations)), *name_expressions]
    plain = {word for words in declarations if "template" not in words for word in words}
    variables = [name for name in _VARIABLE.findall(code) if name in plain]
    entries = [f"raw::kernel({json.dumps(name)}, {name})" for name in kernels]
    entries += [f'raw::variable("{name}", &{name})' for name in variables]
    return (
        '\nextern "C" const void* uncuda_raw_symbols() {\n'
        "  namespace raw = ::uncuda::kernels::raw;\n"
        f"  static const raw::Symbol uncuda_symbols[] = {{{', '.join([*entries, '{}'])}}};\n"
        "  return uncuda_symbols;\n}\n"
    )


def _parse(options: Sequence[str]) -> arguments.Arguments:
    """An option and its value may be one word, with a space between."""
    words = [word for option in options for word in re.split(r"(?<=^-[IDU])\s+", option.strip())]
    words = [part for word in words for part in re.split(r"(?<=^-arch)\s+", word)]
    kept = [word for word in words if word not in _AS_DEVICE_CODE]
    parsed = arguments.parse([word for word in kept if not _ONLY_NVRTCS.fullmatch(word)])
    if parsed.inputs:
        raise BuildError(f"{parsed.inputs[0]} is not an option")
    return parsed


def _build(code: str, options: Sequence[str], name_expressions: Sequence[str]) -> Path:
    code = _OWN_STANDARD_TYPE.sub("", code)
    if any(option in _AS_DEVICE_CODE for option in options):
        body = f"UNCUDA_BEGIN_BOTH_SIDES\n#line 1\n{code}\nUNCUDA_END_BOTH_SIDES"
    else:
        body = f"#line 1\n{code}"
    text = f"#include <uncuda/kernels/raw_module.h>\n{body}\n"
    parsed = _parse(options)

    def make(output: Path) -> list[str]:
        path, built = output.with_name(_FILE), str(output.with_suffix(".o"))
        source = parsed.source(str(path), is_cuda=True)
        try:
            path.write_text(text, encoding="utf-8")
            path.write_text(text + _symbol_table(source, code, name_expressions), encoding="utf-8")
            compiled = compiler.compile_source(source, built, Setting())
            compiler.run([*compiler.with_engine([built, "-shared"]), "-o", str(output)])
        except BuildError as error:
            raise BuildError(str(error).replace(str(path), _FILE)) from None
        write_atomically(remarks, os.fsencode(compiled.notice.replace(str(path), _FILE)))
        return compiled.dependencies

    folders = list(map(os.path.abspath, translation.include_folders(parsed.compile_flags)))
    tools = compilers.identity(), extension.translator(), compiler.choices()
    entry = cache.Entry("extension", (tools, text, parsed, folders, tuple(name_expressions)))
    remarks = entry.path.with_suffix(".remarks")
    entry.obtain(make)
    with contextlib.suppress(OSError):
        compiler.tell_once(os.fsdecode(remarks.read_bytes()))
    return entry.path


_POINTER = ctypes.c_void_p
_Launch = ctypes.CFUNCTYPE(
    None, _POINTER, _POINTER, ctypes.c_size_t, _POINTER, _POINTER, ctypes.c_bool
)


class Symbol(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("launch", _Launch),
        ("sizes", ctypes.POINTER(ctypes.c_size_t)),
    )

    def parameter_sizes(self) -> list[int]:
        return list(iter(iter(self.sizes).__next__, 0))


class RawModule:
    """Raises BuildError, or ValidationError for an option. It is never unloaded."""

    def __init__(self, code: str, options: Sequence[str], name_expressions: Sequence[str]) -> None:
        self._library = library = ctypes.CDLL(str(_build(code, options, name_expressions)))
        library.uncuda_raw_symbols.restype = ctypes.POINTER(Symbol)
        library.uncuda_raw_error.restype = ctypes.c_char_p
        library.uncuda_raw_launch_filter.restype = ctypes.c_void_p
        #: Where the engine keeps the function that may have a launch left out.
        self.launch_filter = ctypes.c_void_p(library.uncuda_raw_launch_filter())
        self.kernels: dict[str, Symbol] = {}
        self.variables: dict[str, int] = {}
        for symbol in library.uncuda_raw_symbols():
            if symbol.name is None:
                break
            if symbol.launch:
                self.kernels[symbol.name.decode()] = symbol
            else:
                self.variables[symbol.name.decode()] = symbol.address

    def launch(
        self,
        kernel: Symbol,
        shape: Sequence[int],
        shared: int,
        stream: int,
        values: list[bytes],
        is_cooperative: bool,
    ) -> str | None:
        """`shape` is the grid's three sizes and the block's. Returns the error, if there is one.

        Each value must have at least its parameter's size.
        """
        padded = [value + bytes(-len(value) % _ALIGNMENT) for value in values]
        memory = ctypes.create_string_buffer(sum(map(len, padded)) + _ALIGNMENT)
        address = ctypes.addressof(memory) + -ctypes.addressof(memory) % _ALIGNMENT
        pointers = (ctypes.c_void_p * len(values))()
        for at, value in enumerate(padded):
            pointers[at] = ctypes.memmove(address, value, len(value))
            address += len(value)
        sizes = (ctypes.c_uint * 6)(*shape)
        kernel.launch(kernel.address, sizes, shared, stream, pointers, is_cooperative)
        details = ctypes.c_char_p()
        error = self._library.uncuda_raw_error(ctypes.byref(details))
        return error and (error + (details.value or b"")).decode(errors="replace")
