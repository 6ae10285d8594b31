"""Compiles a module, once for the process and its cache."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from uncuda._cuda_source.raw_module import RawModule
from uncuda.exceptions import BuildError, ValidationError

from ..._missing import refuse_other_names
from .device import virtual_gpu
from .function import Module


class CompileException(Exception):
    def get_message(self) -> str:
        return str(self)


@functools.cache
def _compile(source: str, options: tuple[str, ...], name_expressions: tuple[str, ...]) -> Module:
    try:
        compiled = RawModule(source, options, name_expressions)
    except (BuildError, ValidationError) as error:
        raise CompileException(str(error)) from None
    from uncuda._sim import install as sim

    sim.load(quiet=True).library.call("filter_launches", compiled.launch_filter)
    return Module(compiled)


def compile_with_cache(
    source: str,
    options: Iterable[str] = (),
    arch: str | None = None,
    cache_dir: str | None = None,
    extra_source: str | None = None,
    backend: str = "nvrtc",
    *,
    enable_cooperative_groups: bool = False,
    name_expressions: Iterable[str] | None = None,
    log_stream: Any = None,
    jitify: bool = False,
) -> Module:
    """CuPy removed it in release 13, and much code still calls it."""
    virtual_gpu()
    return _compile(source, tuple(options), tuple(name_expressions or ()))


refuse_other_names(globals())
