"""The line that follows the traceback of an uncaught error, when uncuda knows its cause."""

from __future__ import annotations

import re
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from uncuda._backends import guess
from uncuda._backends.session import active_target
from uncuda._base import log, settings
from uncuda._tables.backends import Backend
from uncuda._tables.obstacles import HUB_KERNEL, Obstacle, obstacle_for
from uncuda._tables.packages import SUPPLIED, supplied_for
from uncuda.exceptions import UncudaError

# How uncuda itself refuses what CUDA would. These errors give their own reasons.
_IMITATIONS = (
    "CUDA out of memory",
    "CUDA error: invalid device ordinal",
    "CUDA error: operation not permitted when stream is capturing",
)

# How a failure for want of CUDA reads, as against a mistake in using the library.
_SYMPTOM = re.compile(
    r"(?<![a-z])cuda|libcu|libnv|nvcc|nvrtc|nvml|nvidia|cublas|cudnn|\bcuInit|no GPU"
    r"|No operator found|Failed to infer device type|Could not run '|undefined symbol|\bmslk\b",
    re.IGNORECASE,
)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The errors that the traceback shows, last first."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def title_of(code: dict[str, Any]) -> str:
    if code["table"] == "torch-npu":
        return f"{code['title']} {code['name']}"
    return f"{code['title']} {code['number']}" + (f" ({code['name']})" if code["name"] else "")


def _stands_in_for_cuda() -> bool:
    target = active_target()
    return target is not None and target.record.backend.value not in ("cuda", "rocm")


def _explain_code(error: BaseException) -> str | None:
    try:
        from uncuda._probe import scan_log

        # On hardware, these words of CUDA's come before the vendor's own.
        text = re.sub(r"^CUDA out of memory\. (?=\w+ (backend )?out of memory)", "", str(error))
    except Exception:
        # Such as a broken `__str__`. A second traceback would bury the program's own.
        return None
    if any(words in text for words in _IMITATIONS) and _stands_in_for_cuda():
        return None
    codes = scan_log([text.encode(errors="replace")])
    if not codes:
        return None
    # An ERR code names only the kind of fault, so any other says more.
    code = min(codes, key=lambda code: code["table"] == "torch-npu")
    return (
        f"{title_of(code)}: {code['meaning']}. Likely cause: {code['cause']}. Fix: {code['fix']}."
    )


def _has_real_cuda() -> bool:
    """ROCm counts, since several of these libraries have builds for it."""
    if target := active_target():
        return target.record.answers_to_cuda
    # The error came before torch was imported, so no back end has been chosen.
    asked = (settings.variable("BACKEND") or "auto").lower()
    if asked != "auto":
        return asked in (Backend.CUDA.value, Backend.ROCM.value)
    return any(map(guess.has_device_files, (Backend.CUDA, Backend.ROCM)))


def _obstacle_in(module: str) -> Obstacle | None:
    """Ours run under other names, so a supplied package's name is that of an installed copy."""
    if (package := supplied_for(module)) and not obstacle_for(module):
        way_out = f"set UNCUDA_{package.switch}=yes to use uncuda's, which has {package.contents}"
        return Obstacle(package.name, (package.name,), "the installed one needs CUDA", way_out)
    return obstacle_for(module)


def _withheld(text: str) -> Obstacle | None:
    """A program may import one as optional, and insist on it later."""
    for package in SUPPLIED.values():
        is_absent = not package.answers_probes and package.name not in sys.modules
        if is_absent and re.search(rf"\b{package.name}\b", text, re.IGNORECASE):
            reason = (
                "uncuda's is not given to a program that looks for it or imports it as optional"
            )
            return Obstacle(package.name, (), reason, f"set UNCUDA_{package.switch}=yes")
    return None


def _lacks_hub_kernel(error: BaseException) -> bool:
    integration = sys.modules.get("uncuda._libraries.hub_kernels")
    is_about_builds = isinstance(error, FileNotFoundError) and "variant" in str(error)
    return is_about_builds and integration is not None and integration.is_imported()


def _find_obstacle(error: BaseException) -> Obstacle | None:
    if _lacks_hub_kernel(error):
        return HUB_KERNEL
    # The outermost is the one that the program asked for, such as cuDF over CuPy.
    frames = traceback.walk_tb(error.__traceback__)
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in frames)
    inside = next(filter(None, map(_obstacle_in, modules)), None)
    if isinstance(error, ModuleNotFoundError) and (missing := obstacle_for(error.name or "")):
        return inside or missing
    # Files are named in messages, and a path says nothing of the cause.
    text = re.sub(r"/\S*/", "", f"{type(error).__name__} {error}")
    if isinstance(error, UncudaError) or "out of memory" in text or "is not in uncuda's" in text:
        return None
    return (inside if _SYMPTOM.search(text) else None) or _withheld(text)


def explain_obstacle(error: BaseException) -> str | None:
    """The line for an error that one of these libraries caused, if it is one."""
    try:
        obstacle = _find_obstacle(error)
    except Exception:
        # The error's own `__str__` is broken.
        return None
    if obstacle is None or _has_real_cuda():
        return None
    return f"the obstacle is {obstacle.name}: {obstacle.reason}; {obstacle.way_out}"


def explain(error: BaseException) -> None:
    if settings.switch("NO_PATCH"):
        return
    for link in _chain(error):
        if line := explain_obstacle(link) or _explain_code(link):
            log.say(line)
            return
