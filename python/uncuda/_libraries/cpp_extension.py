"""Builds torch's CUDA extensions for the virtual GPU.

torch still works out the flags. What it would write into a ninja file is built here instead.
"""

from __future__ import annotations

import atexit
import inspect
import logging
import os
import re
import shlex
import sys
from collections.abc import Callable
from typing import Any

from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._cuda_source import arguments, compiler, extension, toolkit
from uncuda._cuda_source.source import Source, is_cuda_file
from uncuda._tables.backends import Backend
from uncuda._torch.redirect import routes
from uncuda.exceptions import BuildError, ValidationError

_MODULE = "torch.utils.cpp_extension"
_WITH_PATH = re.compile(r"(?:-[LI]|-Wl,-rpath,)?(/.*)", re.DOTALL)
# Without these, the setup.py of each fetches a wheel that was compiled for NVIDIA GPUs.
_FORCING_A_BUILD = (
    "CAUSAL_CONV1D_FORCE_BUILD",
    "FAST_HADAMARD_TRANSFORM_FORCE_BUILD",
    "MAMBA_FORCE_BUILD",
)
_BEFORE_20 = re.compile(r"^((?:--?std=)?(?:c|gnu)\+\+)1[147]$")
_Function = Callable[..., Any]


def _for_shell(flag: str) -> str:
    """torch quotes flags for ninja, and then for a shell; but not the folders that it adds."""
    match = _WITH_PATH.fullmatch(flag)
    return shlex.quote(flag) if match and os.path.exists(match[1]) else flag.replace("$$", "$")


def _words(*groups: list[str] | None) -> list[str]:
    return shlex.split(" ".join(_for_shell(flag) for group in groups for flag in group or []))


def _with_torchs_standard(flags: list[str]) -> list[str]:
    """From 2.14, torch's headers refuse the C++17 that many a setup.py asks for."""
    if sys.modules["torch"].__version__ < (2, 14):
        return flags
    return [_BEFORE_20.sub(r"\g<1>20", flag) for flag in flags]


def _sources(plan: dict[str, Any], translate: bool) -> list[Source]:
    host_flags = _with_torchs_standard(_words(plan["cflags"], plan["post_cflags"]))
    nvcc = arguments.parse(
        _with_torchs_standard(_words(plan["cuda_cflags"], plan["cuda_post_cflags"]))
    )
    return [
        nvcc.source(path, is_cuda=True)
        if is_cuda_file(path)
        else Source(path, host_flags, False, translate)
        for path in map(os.fspath, plan["sources"])
    ]


class _Builds:
    def __init__(self, module: Any) -> None:
        self._has_ninja = routes.copy_of(module.is_ninja_available)
        #: The arguments of `_write_ninja_file`, by build directory, until the build runs.
        self._plans: dict[str, dict[str, Any]] = {}
        self._translated_objects: set[str] = set()

    def planning(self, original: _Function) -> _Function:
        def write_ninja_file(*args: Any, **kwargs: Any) -> None:
            plan = dict(inspect.signature(original).bind(*args, **kwargs).arguments)
            plan["translate"] = bool(plan["with_cuda"]) or extension.mentions_cuda(
                plan["sources"], _words(plan["cflags"], plan["post_cflags"])
            )
            if plan["translate"] or not self._has_ninja():
                self._plans[os.path.abspath(os.path.dirname(plan["path"]))] = plan
            else:
                original(*args, **kwargs)

        return write_ninja_file

    def running(self, original: _Function) -> _Function:
        def run_ninja_build(build_directory: str, verbose: bool, error_prefix: str) -> None:
            plan = self._plans.pop(os.path.abspath(build_directory), None)
            if plan is None:
                original(build_directory, verbose, error_prefix)
                return
            try:
                self._build(plan, extension.Builder(build_directory, verbose))
            except (BuildError, ValidationError, OSError) as error:
                # The type that torch raises, and that programs catch.
                raise RuntimeError(f"{error_prefix}:\n{error}") from None

        return run_ninja_build

    def _build(self, plan: dict[str, Any], builder: extension.Builder) -> None:
        is_just_in_time = plan["library_target"] is not None
        objects = builder.compile(_sources(plan, plan["translate"]), is_just_in_time)
        if not is_just_in_time:
            # setuptools goes on to link what is in this list.
            plan["objects"][:] = objects
            self._translated_objects.update(objects if plan["translate"] else [])
        else:
            flags = _words(plan["ldflags"])
            flags = compiler.with_engine(flags) if plan["translate"] else flags
            builder.link(objects, flags, plan["library_target"])

    def _linking(self, original: _Function) -> _Function:
        def link_shared_object(objects: list[str], output: str, **options: Any) -> None:
            options["libraries"] = [
                name
                for name in options.get("libraries") or []
                if not compiler.is_nvidia_library(f"-l{name}")
            ]
            if self._translated_objects.intersection(objects):
                objects = [path for path in objects if not compiler.is_nvidia_library(path)]
                flags = options.get("extra_postargs") or []
                options["extra_postargs"] = compiler.with_engine(flags)
                # Not yet, or the commands that follow would take it to be installed already.
                atexit.register(extension.disown, os.path.abspath(output))
            original(objects, output, **options)

        return link_shared_object

    def through_setuptools(self, original: _Function) -> _Function:
        def build_extensions(command: Any) -> None:
            if any(
                extension.mentions_cuda(each.sources, [f"-I{path}" for path in each.include_dirs])
                for each in command.extensions
            ):
                # Only ninja's way comes to `planning`. What is there may be nvcc's work.
                command.use_ninja = command.force = command.compiler.force = True
            command.compiler.link_shared_object = self._linking(command.compiler.link_shared_object)
            original(command)

        return build_extensions


def _build_for_sim(module: Any, journal: Journal) -> None:
    builds = _Builds(module)
    for name in _FORCING_A_BUILD:
        journal.set_variable(name, os.environ.get(name, "TRUE"))
    journal.set(module, "CUDA_HOME", str(toolkit.home()))
    for name, value in (("CUDNN_HOME", None), ("IS_HIP_EXTENSION", False)):
        journal.set(module, name, value)
    for name in ("_check_cuda_version", "verify_ninja_availability"):
        routes.wrap(journal, module, name, None, lambda _: routes.returning(None))
    routes.wrap(journal, module, "_get_cuda_arch_flags", None, lambda _: lambda cflags=None: [])
    routes.wrap(journal, module, "_write_ninja_file", None, builds.planning)
    routes.wrap(journal, module, "_run_ninja_build", None, builds.running)
    routes.wrap(
        journal, _command_class(module), "build_extensions", None, builds.through_setuptools
    )


def _command_class(module: Any) -> Any:
    """Newer releases import setuptools' commands when the public name is first read."""
    return vars(module).get("_BUILD_EXTENSION_CLASS") or module.BuildExtension


def _refuse_cuda(module: Any, target: Target, journal: Journal) -> None:
    def check(sources: list[str], with_cuda: bool | None = None) -> None:
        if with_cuda or any(is_cuda_file(os.fspath(path)) for path in sources):
            raise target.unsupported(
                "Building CUDA sources",
                "`uncuda run --backend sim` compiles them, and runs their kernels on the CPU. "
                "To stay on this back end, use torch's operators in their place.",
            )

    def checking(original: _Function) -> _Function:
        def checked(*args: Any, **kwargs: Any) -> Any:
            given = inspect.signature(original).bind(*args, **kwargs).arguments
            check(given["sources"], given.get("with_cuda"))
            return original(*args, **kwargs)

        return checked

    for name in ("_jit_compile", "CUDAExtension"):
        routes.wrap(journal, module, name, None, checking)


def install(target: Target, journal: Journal) -> None:
    def patch() -> None:
        if target.record.backend is Backend.SIM:
            _build_for_sim(sys.modules[_MODULE], journal)
        else:
            _refuse_cuda(sys.modules[_MODULE], target, journal)

    def is_relevant(record: logging.LogRecord) -> bool:
        """Inductor imports the module too, and the program has just been told that it has CUDA."""
        return not str(record.msg).startswith("No CUDA runtime is found")

    logger = logging.getLogger(_MODULE)
    logger.addFilter(is_relevant)
    journal.on_undo(logger.removeFilter, is_relevant)
    journal.when_imported(_MODULE, patch)
