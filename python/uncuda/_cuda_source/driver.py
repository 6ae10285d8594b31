"""Stands in for nvcc, as `uncuda nvcc`."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from pathlib import Path

from uncuda._tables import cuda_release
from uncuda.exceptions import BuildError, ValidationError

from . import compiler
from .arguments import Arguments, parse
from .source import Compiled, Setting, is_cuda_file

_SOURCE_SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")


def _write_dependencies(arguments: Arguments, output: str, files: list[str]) -> None:
    def escaped(path: str) -> str:
        return re.sub(r"([ #])", r"\\\1", path).replace("$", "$$")

    options = arguments.options
    rule = " \\\n  ".join([f"{escaped(options.get('-MT', output))}:", *map(escaped, files)])
    Path(options.get("-MF") or Path(output).with_suffix(".d")).write_bytes(os.fsencode(rule + "\n"))


def _compile(arguments: Arguments, source: str, output: str) -> Compiled:
    options = arguments.options
    language = options.get("-x")
    if language == "c" or (language is None and source.endswith(".c")):
        given = [*arguments.compile_flags, *arguments.host_flags]
        flags = [flag for flag in given if not flag.startswith("-std=")]
        sys.stderr.write(compiler.run([*flags, "-fPIC", "-c", "-x", "c", source, "-o", output]))
        return Compiled("", [])
    is_cuda = language == "cu" if language else is_cuda_file(source)
    setting = Setting(makes_program=not options.keys() & {"-c", "-shared"})
    if "-keep" in options:
        setting.keep = os.path.join(options.get("-keep-dir", ""), Path(source).stem)
    compiled = compiler.compile_source(arguments.source(source, is_cuda), output, setting)
    sys.stderr.write(compiled.warnings + (compiled.details if "-v" in options else ""))
    if options.keys() & {"-MD", "-MMD", "-MF"} and "-c" in options:
        _write_dependencies(arguments, output, compiled.dependencies)
    compiler.tell_once(compiled.notice)
    return compiled


def _build(arguments: Arguments) -> None:
    options, inputs = arguments.options, arguments.inputs
    if not inputs:
        raise ValidationError("no input files")
    for path in inputs:
        if not os.path.isfile(path) and not compiler.is_nvidia_library(path):
            raise ValidationError(f"{path}: no such file")
        if os.path.realpath(path) == os.path.realpath(options.get("-o", "")):
            raise ValidationError(f"{path} is both an input and the output")
    if "-dlink" in options:
        # There is no device code to link.
        compiler.run(["-c", "-x", "c++", os.devnull, "-o", options.get("-o", "a_dlink.o")])
    elif "-c" in options:
        if "-o" in options and len(inputs) > 1:
            raise ValidationError("-c with -o takes one source")
        for source in inputs:
            _compile(arguments, source, options.get("-o", f"{Path(source).stem}.o"))
    else:
        with tempfile.TemporaryDirectory(prefix="uncuda-") as work:
            objects, libraries = list(inputs), []
            for index, path in enumerate(inputs):
                if path.endswith(_SOURCE_SUFFIXES) or "-x" in options:
                    objects[index] = os.path.join(work, f"{index}.o")
                    libraries += _compile(arguments, path, objects[index]).link_flags
            flags = [*objects, *libraries, *arguments.link_flags, *(options.keys() & {"-shared"})]
            output = options.get("-o", "a.out")
            sys.stderr.write(compiler.run([*compiler.with_engine(flags), "-o", output]))


def main(words: list[str]) -> int:
    try:
        arguments = parse(words)
        if "--version" in arguments.options:
            release = cuda_release.VERSION
            print(
                "nvcc: uncuda's stand-in, which compiles for the CPU\n"
                f"Cuda compilation tools, release {release}, V{release}.0"
            )
        else:
            _build(arguments)
    except BuildError as error:
        print(error, file=sys.stderr)
        return 1
    except (ValueError, OSError) as error:
        print(f"uncuda: error: {error}", file=sys.stderr)
        return 2
    return 0
