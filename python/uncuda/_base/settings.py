"""The options of an activation, and the environment variables behind them."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from uncuda._tables.backends import Backend, parse_backend
from uncuda._tables.gpus import Profile, parse_count, parse_profile, parse_size
from uncuda.exceptions import ValidationError

from .platform import require_posix, system

# The back end of a machine without an accelerator. Windows has no virtual GPU.
HOST_BACKEND = Backend.SIM if system.IS_POSIX else Backend.CPU
# Set for the children of an activated process; `uncuda.pth` looks for it.
INHERITED = "_UNCUDA_INHERITED"
# The back end that an ancestor process has already named on stderr.
ANNOUNCED = "_UNCUDA_ANNOUNCED"
# The folder in which processes leave their records for `run --report` and `--no-compute`.
REPORT_FOLDER = "_UNCUDA_REPORT_FOLDER"
# The file to which `src/checks` adds what `run --sanitize` finds.
FINDINGS = "_UNCUDA_FINDINGS"
# When `run` is to end the program: "steady", or after this number of optimizer steps.
STEPS = "_UNCUDA_STEPS"
# The fields of the `Job` that `run --ranks` describes.
JOB = "_UNCUDA_JOB"
# Describes the card to CUDA sources, as they are compiled and as they run.
CARD = "_VIRTUAL_GPU_CARD"

_Value = TypeVar("_Value")
_OUR_COMMANDS = (
    *("uncuda", "cuda-morph", "ascend-compat", "ascend_compat"),
    *("uncuda._cuda_source", "nvidia-smi"),
)
_WITH_TWINS = ("AUTO_ACTIVATE", "NO_PATCH", "LOG_LEVEL")


def variable(name: str) -> str | None:
    """Return UNCUDA_<name>, or else its cuda-morph twin. Empty counts as unset."""
    value = os.environ.get(f"UNCUDA_{name}", "").strip()
    if not value and name in _WITH_TWINS:
        value = os.environ.get(f"ASCEND_COMPAT_{name}", "").strip()
    return value or None


def parse_switch(value: bool | str, source: str) -> bool:
    word = str(value).lower()
    if word not in ("1", "yes", "true", "on", "0", "no", "false", "off"):
        raise ValidationError(f"{source} must be yes or no (or 1 or 0), not {value!r}")
    return word in ("1", "yes", "true", "on")


def switch(name: str, default: bool = False) -> bool:
    value = variable(name)
    return default if value is None else parse_switch(value, f"UNCUDA_{name}")


def cache_size() -> int:
    return parse_size(variable("CACHE_SIZE") or "1GiB", "UNCUDA_CACHE_SIZE")


def is_our_command() -> bool:
    """Whether this process is `uncuda` itself, rather than a program that imports it."""
    command = os.path.basename(sys.argv[0]).removesuffix(".exe") if sys.argv else ""
    if command == "-m" and len(sys.argv) < len(sys.orig_argv):
        # Python is still looking for the module.
        command = sys.orig_argv[-len(sys.argv)].removeprefix("-m")
    return command in _OUR_COMMANDS


def auto_activation_wanted() -> bool:
    """The import hook imports the package too, and activates later."""
    startup = sys.modules.get("_uncuda_startup")
    return not (startup is not None and startup.importing) and switch("AUTO_ACTIVATE")


def _given(value: Any, name: str, parse: Callable[[Any], _Value]) -> _Value | None:
    value = variable(name) if value is None else value
    return None if value is None else parse(value)


class Options(NamedTuple):
    backend: Backend | None
    report_cuda: bool
    quiet: bool
    gpus: int | None
    gpu: Profile | None
    gpu_memory: int | None
    fast_half: bool
    no_compute: bool = False
    past_oom: bool = False
    strict: bool = False
    sanitize: bool = False

    @classmethod
    def resolve(
        cls,
        backend: Backend | str | None = None,
        report_cuda: bool | str | None = None,
        quiet: bool | None = None,
        gpus: int | str | None = None,
        gpu: str | None = None,
        gpu_memory: int | str | None = None,
        fast_half: bool | None = None,
        no_compute: bool | None = None,
        past_oom: bool | None = None,
        strict: bool | None = None,
        sanitize: bool | None = None,
    ) -> Options:
        """Fill in from the environment what was not given."""
        chosen = _given(backend, "BACKEND", parse_backend)
        if chosen in (None, Backend.SIM):
            gpus = _given(gpus, "GPUS", parse_count)
            profile = _given(gpu, "GPU", parse_profile)
            gpu_memory = _given(gpu_memory, "GPU_MEMORY", parse_size)
            no_compute = switch("NO_COMPUTE") if no_compute is None else no_compute
            past_oom = switch("PAST_OOM") if past_oom is None else past_oom
            strict = switch("STRICT") if strict is None else strict
            sanitize = switch("SANITIZE") if sanitize is None else sanitize
            if gpus or profile or gpu_memory or no_compute or past_oom or strict or sanitize:
                chosen = Backend.SIM
            if sanitize and no_compute:
                raise ValidationError("sanitizing follows values, so it cannot skip the computing")
        elif strict or sanitize:
            raise ValidationError(
                "only the virtual GPU can be strict or sanitize, so that needs the sim back end"
            )
        elif no_compute or past_oom:
            raise ValidationError(
                "only the virtual GPU can skip computing or go on past its memory, so that needs "
                "the sim back end"
            )
        elif (gpus, gpu, gpu_memory) == (None, None, None):
            gpus = profile = gpu_memory = None
        else:
            raise ValidationError(
                "gpus, gpu and gpu memory describe the virtual GPU, so they need the sim back end"
            )
        shown = _given(report_cuda, "REPORT_CUDA", lambda word: parse_switch(word, "report_cuda"))
        quiet = switch("QUIET") if quiet is None else quiet
        fast_half = switch("FAST_HALF", True) if fast_half is None else fast_half
        virtual = (gpus, profile, gpu_memory)
        sizing = (bool(no_compute), bool(past_oom))
        checks = (bool(strict), bool(sanitize))
        return cls(chosen, shown is not False, quiet, *virtual, fast_half, *sizing, *checks)

    def check_platform(self) -> None:
        """Apart from `resolve`, since `uncuda check` can judge code for any back end anywhere."""
        if self.backend is Backend.SIM:
            require_posix("the virtual GPU (the sim back end, with every option that implies it)")

    def environment(self) -> dict[str, str]:
        """The variables that make a child process activate in the same way."""
        return {
            INHERITED: "1",
            "UNCUDA_BACKEND": self.backend.value if self.backend else "auto",
            "UNCUDA_REPORT_CUDA": "yes" if self.report_cuda else "no",
            "UNCUDA_QUIET": "yes" if self.quiet else "no",
            "UNCUDA_FAST_HALF": "yes" if self.fast_half else "no",
            "UNCUDA_GPUS": str(self.gpus or ""),
            "UNCUDA_GPU": self.gpu.key if self.gpu else "",
            "UNCUDA_GPU_MEMORY": str(self.gpu_memory or ""),
            "UNCUDA_NO_COMPUTE": "yes" if self.no_compute else "no",
            "UNCUDA_PAST_OOM": "yes" if self.past_oom else "no",
            "UNCUDA_STRICT": "yes" if self.strict else "no",
            "UNCUDA_SANITIZE": "yes" if self.sanitize else "no",
        }


def parse_redirect(value: str) -> str:
    if value not in ("auto", "rebinding", "function-mode"):
        raise ValidationError(
            f"UNCUDA_REDIRECT must be auto, rebinding or function-mode, not {value!r}"
        )
    return value
