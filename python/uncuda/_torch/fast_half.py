"""Puts fast float16 and bfloat16 kernels in the place of the CPU's."""

from __future__ import annotations

import logging

import torch

from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.journal import Journal
from uncuda._base.platform import why_unavailable
from uncuda._build.library import Library
from uncuda.exceptions import BuildError

_library: Library | None = None


def _lacks_instructions(name: str) -> bool:
    """oneDNN knows, and honours ONEDNN_MAX_CPU_ISA."""
    supported = getattr(torch.ops.mkldnn, f"_is_mkldnn_{name}_supported", None)
    return not (torch.backends.mkldnn.is_available() and supported is not None and supported())


def install(target: Target, journal: Journal) -> None:
    global _library
    if reason := why_unavailable("uncuda's half precision"):
        log.logger().info("half precision runs on torch's own, slower kernels: %s", reason)
        return
    try:
        _library = _library or Library("half", target.options.quiet)
    except BuildError as error:
        # The plain CPU is what users without a compiler get, and they have been told so.
        level = logging.INFO if target.is_host else logging.WARNING
        log.logger().log(level, "half precision runs on torch's own, slower kernels: %s", error)
        return
    journal.on_undo(_library.call, "switch", False, False, False)
    _library.call("switch", True, _lacks_instructions("fp16"), _lacks_instructions("bf16"))
