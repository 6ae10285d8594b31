"""Stands in for nvcc, as `uncuda nvcc` and in the toolkit's folder."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from uncuda._base.files import write_atomically
from uncuda._build import compilers
from uncuda.exceptions import BuildError, ValidationError

from . import compiler, dependencies, extension, replies, translation, with_host_compiler
from .arguments import Arguments, parse
from .source import Compiled, Setting, is_cuda_file

_SOURCE_SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")


def _language(arguments: Arguments, source: str) -> str:
    by_name = "cu" if is_cuda_file(source) else "c" if source.endswith(".c") else "c++"
    return arguments.options.get("-x", by_name)


def _output(arguments: Arguments, default: str) -> str:
    options = arguments.options
    return options.get("-o") or os.path.join(options.get("-odir", ""), default)


def _write(path: str | None, content: bytes) -> None:
    """To standard output if there is no path."""
    if path is None:
        sys.stdout.buffer.write(content)
    elif os.path.exists(path) and not os.path.isfile(path):
        Path(path).write_bytes(content)
    else:
        write_atomically(Path(path), content)


def _c_flags(arguments: Arguments) -> list[str]:
    given = [*arguments.compile_flags, *arguments.host_flags]
    return [*(flag for flag in given if not flag.startswith("-std=")), "-fPIC", "-x", "c"]


def _preprocessed(arguments: Arguments, source: str) -> translation.Translation:
    language = _language(arguments, source)
    if language != "c":
        return with_host_compiler.preprocess(arguments.source(source, language == "cu"))
    result = compilers.run([*_c_flags(arguments), "-E", source])
    files = translation.files_read(result.stdout, None)
    return translation.Translation(result.stdout, translation.messages(result), files)


def _preprocess(arguments: Arguments) -> None:
    options, content = arguments.options, b""
    for source in arguments.inputs:
        found = _preprocessed(arguments, source)
        sys.stderr.write(found.warnings)
        target = os.path.join(options.get("-odir", ""), f"{Path(source).stem}.o")
        rule = os.fsencode(dependencies.rule(options, target, found.files))
        content += rule if options.keys() & {"-M", "-MM"} else found.text
    _write(options.get("-o") if "-E" in options else options.get("-MF", options.get("-o")), content)


def _compile(arguments: Arguments, source: str, output: str) -> Compiled:
    options, language = arguments.options, _language(arguments, source)
    writes_rule = options.keys() & {"-MD", "-MMD", "-MF"} and "-c" in options
    if language == "c":
        warnings = compiler.run([*_c_flags(arguments), "-c", source, "-o", output])
        compiled = Compiled(warnings, _preprocessed(arguments, source).files if writes_rule else [])
    else:
        setting = Setting(makes_program=not options.keys() & {"-c", "-shared", "-lib", "-r"})
        if "-keep" in options:
            setting.keep = os.path.join(options.get("-keep-dir", ""), Path(source).stem)
        given = arguments.source(source, language == "cu")
        compiled = compiler.compile_source(given, output, setting)
        uses_torch = any(path.endswith("/c10/core/Device.h") for path in compiled.dependencies)
        if given.is_cuda and uses_torch:
            extension.connect(given, output)
    sys.stderr.write(compiled.warnings + (compiled.details if "-v" in options else ""))
    if writes_rule:
        rule = dependencies.rule(options, output, compiled.dependencies)
        _write(options.get("-MF") or str(Path(output).with_suffix(".d")), os.fsencode(rule))
    compiler.tell_once(compiled.notice)
    return compiled


def _archive(arguments: Arguments, objects: list[str]) -> None:
    options, output = arguments.options, _output(arguments, "a.a")
    flags = options.get("-Xarchive", "").replace(",", " ").split()
    Path(output).unlink(missing_ok=True)
    command = [options.get("-arbin", "ar"), *flags, "qcs", output, *objects]
    sys.stderr.write(translation.messages(compilers.execute(command)))


def _link(arguments: Arguments, work: str) -> int:
    """Returns the program's status if it is to be run."""
    options = arguments.options
    objects, libraries = list(arguments.inputs), []
    for index, path in enumerate(arguments.inputs):
        if path.endswith(_SOURCE_SUFFIXES) or "-x" in options:
            objects[index] = os.path.join(work, f"{Path(path).stem}-{index}.o")
            libraries += _compile(arguments, path, objects[index]).link_flags
    output = _output(arguments, "a.out")
    if "-lib" in options:
        _archive(arguments, objects)
    elif "-r" in options:
        sys.stderr.write(compiler.run(["-r", "-nostdlib", *objects, "-o", output]))
    else:
        flags = [*objects, *libraries, *arguments.link_flags, *(options.keys() & {"-shared"})]
        sys.stderr.write(compiler.run([*compiler.with_engine(flags), "-o", output]))
    if "-run" not in options:
        return 0
    given = filter(None, options.get("-run-args", "").split(","))
    status = subprocess.call([os.path.join(".", output), *given])
    return status if status >= 0 else 128 - status


def _build(arguments: Arguments) -> int:
    options, inputs = arguments.options, arguments.inputs
    if not inputs:
        raise ValidationError("no input files")
    for path in inputs:
        if not os.path.isfile(path) and not compiler.is_nvidia_library(path):
            raise ValidationError(f"{path}: no such file")
        if os.path.realpath(path) == os.path.realpath(options.get("-o", "")):
            raise ValidationError(f"{path} is both an input and the output")
    if options.keys() & {"-E", "-M", "-MM"}:
        _preprocess(arguments)
    elif "-dlink" in options:
        # The host's linker joins device code too.
        compiler.run(["-c", "-x", "c++", os.devnull, "-o", _output(arguments, "a_dlink.o")])
    elif "-c" in options:
        if "-o" in options and len(inputs) > 1:
            raise ValidationError("-c with -o takes one source")
        for source in inputs:
            _compile(arguments, source, _output(arguments, f"{Path(source).stem}.o"))
    else:
        with tempfile.TemporaryDirectory(prefix="uncuda-") as work:
            return _link(arguments, work)
    return 0


def _answer(words: list[str]) -> int:
    before, after = (os.environ.get(f"NVCC_{end}_FLAGS", "") for end in ("PREPEND", "APPEND"))
    arguments = parse([*shlex.split(before), *words, *shlex.split(after)])
    options = arguments.options
    # `make CXX=nvcc` would have us call ourselves.
    if "nvcc" in map(os.path.basename, os.environ.get("CXX", "").split()):
        del os.environ["CXX"]
    for name in replies.TEXTS.keys() & options.keys():
        print(replies.TEXTS[name])
        return 0
    if options.keys() & {"-v", "-dryrun"}:
        sys.stderr.write(replies.settings())
    return 0 if "-dryrun" in options else _build(arguments)


def main(words: list[str]) -> int:
    try:
        return _answer(words)
    except BuildError as error:
        print(error, file=sys.stderr)
        return 1
    except (ValueError, OSError) as error:
        print(f"uncuda: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
