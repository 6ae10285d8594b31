"""Windows. The contracts are in `posix`."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import functools
import glob
import io
import os
import re
import signal
import subprocess
import sys
import sysconfig
import winreg
from collections.abc import Callable, Sequence
from ctypes import c_size_t, c_uint32, c_uint64, c_void_p
from typing import NoReturn

from uncuda.exceptions import ValidationError

assert sys.platform == "win32"

IS_POSIX = False
FORKS_SAFELY = False
_SYSTEM = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
DRIVER_FILES = {
    backend: (os.path.join(glob.escape(_SYSTEM), name),)
    for backend, name in (
        ("cuda", "nvcuda.dll"),
        ("rocm", "amdhip64*.dll"),
        ("xpu", "ze_loader.dll"),
    )
}

_PROCESSOR_KEY = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
_JOB_OBJECT_EXTENDED_LIMIT_INFORMATION = 9
_JOB_OBJECT_LIMIT_BREAKAWAY_OK = 0x800
_JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x2000
_CREATE_SUSPENDED = 0x4
_PROGRAM_SUFFIXES = (".exe", ".com", ".bat", ".cmd")

# A copy of our own, since the types of a function's result are shared with all who use it.
_kernel32 = ctypes.WinDLL("kernel32")
_kernel32.CreateJobObjectW.restype = c_void_p


class _MemoryStatus(ctypes.Structure):
    """MEMORYSTATUSEX."""

    _fields_ = (
        *(("size", c_uint32), ("load", c_uint32)),
        *(("total", c_uint64), ("available", c_uint64), ("others", c_uint64 * 5)),
    )


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION of 64-bit Windows."""

    _fields_ = (("times", c_uint64 * 2), ("flags", c_uint32), ("others", c_size_t * 15))


def register_at_fork(**actions: Callable[[], object]) -> None:
    """Nothing forks."""


def processor_name() -> str:
    with (
        contextlib.suppress(OSError),
        winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _PROCESSOR_KEY) as key,
    ):
        return str(winreg.QueryValueEx(key, "ProcessorNameString")[0]).strip()
    return "CPU"


def usable_cores() -> int:
    return os.cpu_count() or 1


def _memory() -> _MemoryStatus:
    status = _MemoryStatus(size=ctypes.sizeof(_MemoryStatus))
    if not _kernel32.GlobalMemoryStatusEx(ctypes.byref(status)):
        raise ctypes.WinError()
    return status


def total_memory() -> int:
    return int(_memory().total)


def available_memory() -> int:
    return int(_memory().available)


def interface_addresses() -> dict[str, str]:
    return {}


def parent_program() -> str | None:
    return None


def command_folders() -> list[str]:
    """Outside a virtual environment, commands are not beside python.exe."""
    return [os.path.dirname(sys.executable), sysconfig.get_path("scripts")]


def is_compiled_program(start: bytes) -> bool:
    return start.startswith(b"MZ") and b"\0" in start


def expand_wildcards(paths: Sequence[str]) -> list[str]:
    """Windows's shells leave that to the program. Brackets are plain characters to them."""
    return [
        found
        for path in paths
        for found in (re.search(r"[*?]", path) and sorted(glob.glob(path.replace("[", "[[]"))))
        or [path]
    ]


def prepare_output() -> None:
    """A pipe or a file gets the local code page, which lacks most of the world's letters."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def is_broken_pipe(error: OSError) -> bool:
    """The C library reports a write to a closed pipe as an invalid argument."""
    return isinstance(error, BrokenPipeError) or (error.errno, error.filename) == (
        errno.EINVAL,
        None,
    )


def end_silently_on_signals() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _for_batch_file(word: str) -> str:
    if re.fullmatch(r"[\w\-./:\\+@]+", word):
        return word
    # Backslashes before a quote are doubled for the program that the file passes the word on to.
    return '"' + re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", word) + '"'


def _command_line(command: list[str]) -> str:
    """cmd.exe runs a batch file, and would take an & or a | in an argument for its own."""
    suffix = os.path.splitext(command[0])[1].lower()
    if suffix not in _PROGRAM_SUFFIXES:
        raise OSError(
            errno.ENOEXEC,
            "Windows starts only .exe, .bat and .cmd files; put its interpreter before it",
        )
    if suffix not in (".bat", ".cmd"):
        return subprocess.list2cmdline(command)
    line = " ".join(map(_for_batch_file, [os.path.abspath(command[0]), *command[1:]]))
    if re.search(r"[\r\n]|%.*%", line):
        raise ValidationError(
            f"cannot pass a line break or two % signs to {command[0]}, since cmd.exe would change "
            "them; run the program that the batch file starts instead"
        )
    return f'"{os.path.join(_SYSTEM, "cmd.exe")}" /d /v:off /s /c "{line}"'


@functools.cache
def _job() -> c_void_p:
    """It holds the child and its descendants, and is closed only when this process ends."""
    return c_void_p(_kernel32.CreateJobObjectW(None, None))


def _limit_job(flags: int) -> None:
    limits = _JobLimits(flags=flags | _JOB_OBJECT_LIMIT_BREAKAWAY_OK)
    _kernel32.SetInformationJobObject(
        _job(), _JOB_OBJECT_EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
    )


def start_child(
    command: list[str], environment: dict[str, str], stderr: int | None = None
) -> subprocess.Popen[bytes]:
    line = _command_line(command)
    _limit_job(_JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
    # The console sends these to the program itself, which decides whether to end.
    for key in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(key, lambda number, frame: None)
    # Suspended, so that it can start nothing before it is in the job.
    child = subprocess.Popen(
        line, env=environment, close_fds=False, stderr=stderr, creationflags=_CREATE_SUSPENDED
    )
    handle = c_void_p(int(child._handle))  # type: ignore[attr-defined]
    _kernel32.AssignProcessToJobObject(_job(), handle)
    ctypes.WinDLL("ntdll").NtResumeProcess(handle)
    return child


def end_as(status: int) -> int:
    # What the program chose to leave running stays, as it would without uncuda.
    _limit_job(0)
    # Python exits with a signed number, and a crash has a status such as 0xC0000005.
    return ctypes.c_int32(status).value


def become(command: list[str], environment: dict[str, str]) -> NoReturn:
    """Windows has no exec: `os.execve` would return to the shell while the program still ran."""
    raise SystemExit(end_as(start_child(command, environment).wait()))
