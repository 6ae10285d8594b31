"""Linux and macOS. Every `uncuda run` waits for this module, so it imports little at first."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

assert sys.platform != "win32"

if TYPE_CHECKING:
    from subprocess import Popen

IS_POSIX = True
_IS_LINUX = sys.platform == "linux"
#: Apple's libraries do not survive a fork.
FORKS_SAFELY = _IS_LINUX
#: The files that show a vendor's driver, by back end. /dev/dxg is how WSL shows any GPU.
DRIVER_FILES = {
    "cuda": ("/dev/nvidiactl", "/dev/dxg"),
    "rocm": ("/dev/kfd", "/dev/dxg"),
    "xpu": ("/dev/dri/renderD*", "/dev/dxg"),
}

# ELF, and Mach-O for one processor or several.
_PROGRAM_MARKS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_FORWARDED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_PR_SET_PDEATHSIG = 1
_SIOCGIFADDR = 0x8915

register_at_fork = os.register_at_fork


def _listed(path: str, key: str) -> str | None:
    with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if line.startswith(key):
                return line.partition(":")[2].strip()
    return None


def processor_name() -> str:
    return _listed("/proc/cpuinfo", "model name") or os.uname().machine or "CPU"


def usable_cores() -> int:
    """Those that this process may run on, which a container or a scheduler can restrict."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def total_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def available_memory() -> int:
    """Includes the page cache, which the kernel gives up on demand. macOS gives the total."""
    listed = _listed("/proc/meminfo", "MemAvailable:")
    return int(listed.split()[0]) * 1024 if listed else total_memory()


def interface_addresses() -> dict[str, str]:
    """The IPv4 address of each network interface that has one, where they can be listed."""
    import fcntl
    import socket
    import struct

    found = {}
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        for _, name in socket.if_nameindex() if _IS_LINUX else ():
            with contextlib.suppress(OSError):
                reply = fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("256s", os.fsencode(name)))
                found[name] = socket.inet_ntoa(reply[20:24])
    return found


def parent_program() -> str | None:
    """The name of the program that started this process, where it can be told."""
    with contextlib.suppress(OSError):
        return os.path.basename(os.readlink(f"/proc/{os.getppid()}/exe"))
    return None


def command_folders() -> list[str]:
    """Those with this Python and the commands that were installed for it."""
    return [os.path.dirname(sys.executable)]


def is_compiled_program(start: bytes) -> bool:
    return start.startswith(_PROGRAM_MARKS)


def expand_wildcards(paths: Sequence[str]) -> list[str]:
    """The shell has done so."""
    return list(paths)


def prepare_output() -> None:
    """The locale's encoding holds the names of files as it is."""


def is_broken_pipe(error: OSError) -> bool:
    return isinstance(error, BrokenPipeError)


def end_silently_on_signals() -> None:
    for ending in (signal.SIGPIPE, signal.SIGINT):
        signal.signal(ending, signal.SIG_DFL)


def become(command: list[str], environment: dict[str, str]) -> NoReturn:
    """Hand this process's streams, signals and exit status over to a program."""
    # Python ignores these for itself, and an ignored signal survives exec.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execve(command[0], command, environment)


def _end_with_parent() -> None:
    if _IS_LINUX:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _is_foreground_job() -> bool:
    with contextlib.suppress(OSError), open("/dev/tty", "rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def start_child(
    command: list[str], environment: dict[str, str], stderr: int | None = None
) -> Popen[bytes]:
    """From now on, what would interrupt or end this process does so to the child."""
    import subprocess

    child = subprocess.Popen(
        command, env=environment, close_fds=False, stderr=stderr, preexec_fn=_end_with_parent
    )

    def forward(number: int, frame: object) -> None:
        # The terminal sends these to the program itself.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _is_foreground_job():
            with contextlib.suppress(ProcessLookupError):
                os.kill(child.pid, number)

    for name in _FORWARDED:
        signal.signal(getattr(signal, name), forward)
    return child


def end_as(status: int) -> int:
    """End by the signal that ended a child, or else return the status to exit with."""
    if status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    return status
