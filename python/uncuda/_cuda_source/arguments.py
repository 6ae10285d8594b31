"""nvcc's command line, as flags for the host compiler."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from uncuda.exceptions import ValidationError

from .source import Source

# They tune or describe NVIDIA's code, or permit what is permitted here anyway.
_DROPPED = frozenset(
    """-G --device-debug -lineinfo --generate-line-info -use_fast_math --use_fast_math -w
    --disable-warnings -expt-relaxed-constexpr --expt-relaxed-constexpr -expt-extended-lambda
    --expt-extended-lambda -extended-lambda --extended-lambda -res-usage --resource-usage
    -m64 -dlto -restrict --restrict -src-in-ptx
    --source-in-ptx -allow-unsupported-compiler --allow-unsupported-compiler -no-compress
    --no-compress -extra-device-vectorization --extra-device-vectorization -Wreorder --Wreorder
    -forward-unknown-to-host-compiler --forward-unknown-to-host-compiler -err-no
    -forward-unknown-to-host-linker --forward-unknown-to-host-linker --display-error-number
    --Wno-deprecated-gpu-targets --Wno-deprecated-declarations --Wext-lambda-captures-this
    -use-local-env --use-local-env -ewp --extensible-whole-program""".split()  # noqa: SIM905
)
_DROPPED_WITH_VALUE = frozenset(
    """-arch --gpu-architecture -code --gpu-code -gencode --generate-code -Xptxas --ptxas-options
    -Xcudafe -Xfatbin -Xcicc -Xnvlink --nvlink-options -maxrregcount --maxrregcount -t --threads
    -ccbin --compiler-bindir -cudart --cudart -cudadevrt --cudadevrt
    -default-stream --default-stream -ftz --ftz -prec-div --prec-div -prec-sqrt --prec-sqrt -dopt
    --dopt -diag-suppress --diag-suppress -diag-warn --diag-warn -diag-error --diag-error -Werror
    --Werror -split-compile --split-compile -compress-mode --compress-mode
    -ftemplate-backtrace-limit --ftemplate-backtrace-limit -static-global-template-stub
    --static-global-template-stub -device-entity-has-hidden-visibility
    --device-entity-has-hidden-visibility -Ofc --Ofast-compile""".split()  # noqa: SIM905
)
_SHORT_NAMES = {
    "--compile": "-c",
    "--device-c": "-dc",
    "--relocatable-device-code": "-rdc",
    "--optimize": "-O",
    "--verbose": "-v",
    "--keep": "-keep",
    "-save-temps": "-keep",
    "--save-temps": "-keep",
    "--keep-dir": "-keep-dir",
    "--device-link": "-dlink",
    "--compiler-options": "-Xcompiler",
    "--linker-options": "-Xlinker",
    "--debug": "-g",
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--include-path": "-I",
    "--system-include": "-isystem",
    "--pre-include": "-include",
    "--library": "-l",
    "--library-path": "-L",
    "--output-file": "-o",
    "--dependency-output": "-MF",
    "--dependency-target-name": "-MT",
    "--generate-dependencies-with-compile": "-MD",
    "--generate-nonsystem-dependencies-with-compile": "-MMD",
    "--options-file": "-optf",
    "--fmad": "-fmad",
    "--ftemplate-depth": "-ftemplate-depth",
    "--shared": "-shared",
    "--std": "-std",
    "--x": "-x",
    "-V": "--version",
}
_WITH_VALUE = frozenset(
    """-Xcompiler -Xlinker -D -U -I -isystem -include -l -L -o -MF -MT -optf -fmad -std -x
    -ftemplate-depth -rdc -O -keep-dir""".split()  # noqa: SIM905
)
_SWITCHES = ("-c", "-dlink", "-MD", "-MMD", "-shared", "--version", "-v", "-keep")
# Another compiler's warnings must not stop a build, and our headers throw.
_DROPPED_FOR_HOST = re.compile(r"-W(?![lpa],).*|-pedantic.*|-fno-exceptions")
# Given to the linker, they would flush denormal numbers in kernels too.
_FAST_MATHS = ("-Ofast", "-ffast-math", "-funsafe-math-optimizations")
_SHARED_WITH_HOST = re.compile(r"-f(PIC|pic|openmp|diagnostics-.*|visibility.*)|-pthread|-g\d?")


@dataclass
class Arguments:
    inputs: list[str] = field(default_factory=list)
    compile_flags: list[str] = field(default_factory=list)
    host_flags: list[str] = field(default_factory=list)
    link_flags: list[str] = field(default_factory=list)
    #: The last value of each option that is for the driver itself, such as `-o`.
    options: dict[str, str] = field(default_factory=dict)

    def source(self, path: str, is_cuda: bool) -> Source:
        return Source(
            path,
            self.compile_flags,
            is_cuda,
            host_flags=self.host_flags,
            fuses=self.options.get("-fmad") != "false",
            is_relocatable=self.options.get("-rdc") == "true",
        )

    def _add_host_flags(self, text: str) -> None:
        # torch quotes these twice, since nvcc passes them through a shell.
        for word in shlex.split(text):
            for flag in [word] if word.startswith("-Wl,") else re.split(r",(?=-)", word):
                if not _DROPPED_FOR_HOST.fullmatch(flag):
                    self.host_flags.append(flag)
                    self.link_flags += [] if flag in _FAST_MATHS else [flag]

    def add(self, name: str, value: str) -> None:
        if name in ("-D", "-U", "-I", "-isystem", "-include"):
            is_whole = name == "-D" and not re.fullmatch(
                r"\w+(=\w*)?(,[A-Za-z_]\w*(=\w*)?)*", value
            )
            for item in [value] if is_whole else value.split(","):
                self.compile_flags += [name, item]
        elif name in ("-l", "-L"):
            self.link_flags += [name + item for item in value.split(",")]
        elif name == "-Xcompiler":
            self._add_host_flags(value)
        elif name == "-Xlinker":
            self.link_flags += [f"-Wl,{word}" for word in shlex.split(value)]
        elif name == "-O":
            self.host_flags.append(f"-O{value}")
        elif name == "-dc":
            self.options |= {"-c": "", "-rdc": "true"}
        elif name in ("-std", "-ftemplate-depth"):
            self.compile_flags.append(f"{name}={value}")
        elif _SHARED_WITH_HOST.fullmatch(name):
            self._add_host_flags(name)
        elif name in _WITH_VALUE or name in _SWITCHES:
            self.options[name] = value
        elif not (name in _DROPPED | _DROPPED_WITH_VALUE or name.startswith("-W")):
            raise ValidationError(
                f"nvcc's option {name} has no translation, and might change the results; "
                "remove it, or give it to the host compiler with -Xcompiler"
            )


def _split(word: str) -> tuple[str, str | None]:
    """The option's short name, and its value if that is attached."""
    name, equals, value = word.partition("=")
    name = _SHORT_NAMES.get(name, name)
    if name in _WITH_VALUE | _DROPPED_WITH_VALUE | _DROPPED:
        return name, value if equals else None
    if attached := re.fullmatch(r"(-isystem|-[DUILl]|-[tO](?=\d))(.+)", word, re.DOTALL):
        return attached[1], attached[2]
    return word if equals else name, None


def parse(words: list[str]) -> Arguments:
    arguments, rest = Arguments(), words[::-1]
    files_read = set()
    while rest:
        word = rest.pop()
        if not word.startswith("-"):
            arguments.inputs += [word] if word else []
            continue
        name, value = _split(word)
        is_bare_werror = name == "-Werror" and (not rest or rest[-1].startswith("-"))
        if value is None and name in _WITH_VALUE | _DROPPED_WITH_VALUE and not is_bare_werror:
            if not rest:
                raise ValidationError(f"{word} needs a value")
            value = rest.pop()
        if name == "-optf" and value not in files_read:
            files_read.add(value)
            rest += shlex.split(os.fsdecode(Path(value or "").read_bytes()))[::-1]
        else:
            arguments.add(name, value or "")
    return arguments
