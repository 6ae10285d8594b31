"""Compiles a kernel as the program runs: at its first launch, or with checks."""

from __future__ import annotations

import hashlib
import os
import sys
from pathlib import Path

from uncuda._build import cache, compilers, stamps
from uncuda.exceptions import UncudaError

from . import compiler, translation, with_clang


def _library(clang: str, llvm: str, bitcode: bytes, kernel: str, form: str) -> Path:
    def make(output: Path) -> list[str]:
        given, lowered, code = (str(output.with_name(name)) for name in ("a.bc", "b.bc", "b.o"))
        Path(given).write_bytes(bitcode)
        lower = [str(with_clang.LOWER), llvm, given, kernel, lowered, form]
        for line in with_clang.notes_of(compilers.execute(lower)):
            print(f"uncuda: {line}", file=sys.stderr)
        translation.messages(compilers.execute(with_clang.generation(clang, lowered, code)))
        compiler.run([*compiler.with_engine(["-shared", code]), "-o", str(output)])
        return []

    tools = clang, llvm, with_clang.LOWER, stamps.digest(with_clang.LOWER), compilers.identity()
    recipe = tools, hashlib.sha256(bitcode).hexdigest(), kernel, form
    return cache.Entry("kernel", recipe).obtain(make)


def main() -> None:
    """The engine gives it the file's bitcode on standard input, and reads the library's path."""
    clang, llvm, kernel, form = sys.argv[1:]
    try:
        library = _library(clang, llvm, sys.stdin.buffer.read(), kernel, form)
        sys.stdout.buffer.write(os.fsencode(library))
    except (UncudaError, OSError) as error:
        sys.exit(f"uncuda: {str(error).removeprefix('error: ').strip()}")
