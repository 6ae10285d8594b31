"""nvcc's command line, as flags for the host compiler."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from uncuda.exceptions import ValidationError

from .options import OPTIONS
from .source import Source

# Another compiler's warnings must not stop a build, and our headers throw.
_DROPPED_FOR_HOST = re.compile(r"-W(?![lpa],).*|-pedantic.*|-fno-exceptions")
# Given to the linker, they would flush denormal numbers in kernels too.
_FAST_MATHS = ("-Ofast", "-ffast-math", "-funsafe-math-optimizations")
_SHARED_WITH_HOST = re.compile(
    r"-f(PIC|pic|openmp|diagnostics-.*|visibility.*)|-pthread|-p?g\d?|-W.*"
)
_FORWARDS = {"-forward-unknown-to-host-compiler", "-forward-unknown-opts"}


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
                if flag.startswith("-Wl,"):
                    self.link_flags.append(flag)
                elif flag and not _DROPPED_FOR_HOST.fullmatch(flag):
                    self.host_flags.append(flag)
                    self.link_flags += [] if flag in _FAST_MATHS else [flag]

    def add(self, name: str, value: str) -> None:
        if name in ("-D", "-U", "-I", "-isystem", "-include"):
            is_whole = name == "-D" and not re.fullmatch(
                r"\w+(=\w*)?(,[A-Za-z_]\w*(=\w*)?)*", value
            )
            for item in [value] if is_whole else value.split(","):
                # That is how nvcc is given a comma in a value.
                self.compile_flags += [name, item.replace("\\,", ",")]
        elif name in ("-l", "-L"):
            self.link_flags += [name + item for item in value.split(",")]
        elif name == "-Xcompiler":
            self._add_host_flags(value)
        elif name == "-Xlinker":
            self.link_flags += [f"-Wl,{word}" for word in shlex.split(value)]
        elif name == "-O":
            self.host_flags.append(f"-O{value}")
        elif (name, value) == ("-default-stream", "per-thread"):
            self.compile_flags += ["-D", "CUDA_API_PER_THREAD_DEFAULT_STREAM=1"]
        elif name in ("-dc", "-dw"):
            self.options |= {"-c": "", "-rdc": "true" if name == "-dc" else "false"}
        elif name in ("-std", "-ftemplate-depth"):
            self.compile_flags.append(f"{name}={value}")
        elif _SHARED_WITH_HOST.fullmatch(name):
            self._add_host_flags(name)
        else:
            self.options["-keep" if name == "-save-temps" else name] = value

    def add_unknown(self, words: list[str]) -> None:
        """For once all that nvcc knows have been added, since one may say what to do."""
        for word in words:
            if self.options.keys() & _FORWARDS or _SHARED_WITH_HOST.fullmatch(word):
                self._add_host_flags(shlex.quote(word))
            elif "-forward-unknown-to-host-linker" in self.options:
                self.link_flags.append(word)
            else:
                raise ValidationError(
                    f"nvcc's option {word} has no translation, and might change the results; "
                    "remove it, or give it to the host compiler with -Xcompiler"
                )


def _split(word: str) -> tuple[str, str | None]:
    """The option's name, and its value if that is attached."""
    name, equals, value = word.partition("=")
    if name in OPTIONS:
        return name, value if equals else None
    if attached := re.fullmatch(r"(-isystem|-[DUILl]|-[tO](?=\d))(.+)", word, re.DOTALL):
        return attached[1], attached[2]
    return word, None


def parse(words: list[str]) -> Arguments:
    arguments, rest = Arguments(), words[::-1]
    files_read, unknown = set(), []
    while rest:
        word = rest.pop()
        if not word.startswith("-"):
            arguments.inputs += [word] if word else []
            continue
        name, value = _split(word)
        if (option := OPTIONS.get(name)) is None:
            unknown.append(word)
            continue
        if option.advice:
            raise ValidationError(f"{name} cannot be used on the virtual GPU: {option.advice}")
        is_bare_werror = name == "-Werror" and (not rest or rest[-1].startswith("-"))
        if value is None and option.takes_value and not is_bare_werror:
            if not rest:
                raise ValidationError(f"{word} needs a value")
            value = rest.pop()
        if option.short_name == "-optf" and value not in files_read:
            files_read.add(value)
            for path in (value or "").split(",")[::-1]:
                rest += shlex.split(os.fsdecode(Path(path).read_bytes()))[::-1]
        elif not option.is_dropped:
            arguments.add(option.short_name, value or "")
    arguments.add_unknown(unknown)
    return arguments
