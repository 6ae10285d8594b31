"""Compiles a kernel that a build has left until its first launch. The engine runs `main`."""

from __future__ import annotations

import hashlib
import os
import sys
from pathlib import Path

from uncuda._build import cache, compilers, stamps
from uncuda.exceptions import UncudaError

from . import compiler, translation, with_clang


def _library(clang: str, llvm: str, bitcode: bytes, kernel: str) -> Path:
    def make(output: Path) -> list[str]:
        given, lowered, code = (str(output.with_name(name)) for name in ("a.bc", "b.bc", "b.o"))
        Path(given).write_bytes(bitcode)
        lower = [str(with_clang.LOWER), llvm, given, kernel, lowered, "--deferred"]
        for line in with_clang.notes_of(compilers.execute(lower)):
            print(f"uncuda: {line}", file=sys.stderr)
        translation.messages(compilers.execute(with_clang.generation(clang, lowered, code)))
        compiler.run([*compiler.with_engine(["-shared", code]), "-o", str(output)])
        return []

    tools = clang, llvm, with_clang.LOWER, stamps.digest(with_clang.LOWER), compilers.identity()
    recipe = tools, hashlib.sha256(bitcode).hexdigest(), kernel
    return cache.Entry("kernel", recipe).obtain(make)


def main() -> None:
    """Reads its file's bitcode from standard input, and prints the path of the library."""
    clang, llvm, kernel = sys.argv[1:]
    try:
        sys.stdout.buffer.write(os.fsencode(_library(clang, llvm, sys.stdin.buffer.read(), kernel)))
    except (UncudaError, OSError) as error:
        sys.exit(f"uncuda: {error}")
