"""Whether `uncuda run` would accept uncuda's own variables, by the parsers that it uses."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from uncuda._backends import detection, installed
from uncuda._base import log, platform, settings
from uncuda._base.host import host_memory_limit
from uncuda._build import clang
from uncuda._tables.backends import RECORDS, Backend, parse_backend
from uncuda._tables.gpus import parse_count, parse_profile, parse_size


def _switch(value: str) -> bool:
    return settings.parse_switch(value, "it")


# By the name after UNCUDA_. Each raises ValueError for a value that is refused.
_PARSERS: dict[str, Callable[[str], object]] = {
    "AUTO_ACTIVATE": _switch,
    "BACKEND": parse_backend,
    "CACHE_SIZE": lambda _: settings.cache_size(),
    "CLANG": clang.parse_name,
    "FAST_HALF": _switch,
    "GPU": parse_profile,
    "GPUS": parse_count,
    "GPU_MEMORY": parse_size,
    "HOST_MEMORY": lambda _: host_memory_limit(),
    "LOG_LEVEL": lambda _: log.configure_from_environment(),
    "NO_COMPUTE": _switch,
    "NO_PATCH": _switch,
    "PAST_OOM": _switch,
    "QUIET": _switch,
    "REDIRECT": settings.parse_redirect,
    "REPORT_CUDA": _switch,
    "SANITIZE": _switch,
    "SPLIT_KERNELS": _switch,
    "STRICT": _switch,
}


def _full_name(name: str) -> str:
    ours = f"UNCUDA_{name}"
    return ours if os.environ.get(ours, "").strip() else f"ASCEND_COMPAT_{name}"


def _unavailable_backend() -> Iterator[tuple[str, str]]:
    try:
        backend = parse_backend(settings.variable("BACKEND") or "auto")
        if backend is None or settings.switch("NO_PATCH"):
            return
    except ValueError:
        return
    record = RECORDS[backend]
    asked = f"UNCUDA_BACKEND={backend.value} cannot be used"
    torch = installed.context()["packages"].get("torch")
    if backend is Backend.SIM and (reason := platform.why_unavailable("the virtual GPU")):
        yield f"{asked}: {reason}", "Unset the variable."
    elif obstacle := detection.obstacle_without_torch(record):
        yield f"{asked}: {obstacle}", f"Install {record.adapter}, or unset the variable."
    elif record.build_tag and torch and not torch[record.build_tag]:
        yield f"{asked}: torch is not built for it", "Install such a build, or unset the variable."


def problems() -> Iterator[tuple[str, str]]:
    """Yield what is wrong, and its fix."""
    for name, parse in _PARSERS.items():
        try:
            if (value := settings.variable(name)) is not None:
                parse(value)
        except ValueError as error:
            yield f"{_full_name(name)} is refused: {error}", "Correct it, or unset it."
    yield from _unavailable_backend()
