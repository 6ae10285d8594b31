"""Runs a command on a console of its own, as a double click does, and reads that console."""

import _winapi
import ctypes
import msvcrt
import os
import re
import subprocess
import sys
import threading
from ctypes import byref, c_size_t, c_void_p, wintypes

TIME_LIMIT_S = 400
kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
PSEUDOCONSOLE_ATTRIBUTE = 0x20016
EXTENDED_STARTUPINFO_PRESENT = 0x80000
CREATE_SUSPENDED = 4


class StartupInfoEx(ctypes.Structure):
    _fields_ = (
        ("size", wintypes.DWORD),
        ("names", c_void_p * 3),
        ("window", wintypes.DWORD * 7),
        ("flags", wintypes.DWORD),
        ("reserved", c_void_p * 2),
        ("standard_handles", c_void_p * 3),
        ("attributes", c_void_p),
    )


class PseudoConsole:
    def __init__(self, command_line, keyboard="CONIN$"):
        keys, self._keyboard = os.pipe()
        self._screen, pixels = os.pipe()
        self._console, self._shown = c_void_p(), b""
        self._changed = threading.Condition()
        ends = [c_void_p(msvcrt.get_osfhandle(end)) for end in (keys, pixels)]
        columns_and_rows = 200 | 100 << 16
        assert kernel32.CreatePseudoConsole(columns_and_rows, *ends, 0, byref(self._console)) == 0
        os.close(keys)
        os.close(pixels)
        threading.Thread(target=self._watch, daemon=True).start()

        attributes, size = ctypes.create_string_buffer(256), c_size_t(256)
        assert kernel32.InitializeProcThreadAttributeList(attributes, 1, 0, byref(size))
        attribute = (c_size_t(PSEUDOCONSOLE_ATTRIBUTE), self._console, c_size_t(8))
        assert kernel32.UpdateProcThreadAttribute(attributes, 0, *attribute, None, None)
        startup = StartupInfoEx(ctypes.sizeof(StartupInfoEx))
        startup.attributes = ctypes.addressof(attributes)
        words = [sys.executable, "-I", "-S", __file__, command_line, keyboard]
        line = ctypes.create_unicode_buffer(subprocess.list2cmdline(words))
        handles = (c_void_p * 3)()
        how = (False, EXTENDED_STARTUPINFO_PRESENT, None, None, byref(startup))
        assert kernel32.CreateProcessW(None, line, None, None, *how, handles)
        self._process = handles[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        kernel32.TerminateProcess(c_void_p(self._process), 1)
        os.close(self._keyboard)
        kernel32.ClosePseudoConsole(self._console)

    def _watch(self):
        while block := os.read(self._screen, 4096):
            with self._changed:
                self._shown += block
                self._changed.notify_all()

    def shows(self, words):
        """A console may draw a space by moving its cursor, so spaces do not count."""
        text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\s", "", self._shown.decode(errors="replace"))
        return "".join(words.split()) in text

    def wait_for(self, words):
        with self._changed:
            assert self._changed.wait_for(lambda: self.shows(words), TIME_LIMIT_S), self._shown

    def press_enter(self):
        os.write(self._keyboard, b"\r")

    def status(self, seconds=TIME_LIMIT_S):
        """None if the program is still running after that long."""
        if _winapi.WaitForSingleObject(self._process, seconds * 1000) == _winapi.WAIT_TIMEOUT:
            return None
        return _winapi.GetExitCodeProcess(self._process)


def start_and_leave(command_line, keyboard):
    """wine gives a pseudo console's first program no standard handles, so this one goes first."""
    ends = [msvcrt.get_osfhandle(os.open(name, os.O_RDWR)) for name in (keyboard, "CONOUT$")]
    for end in ends:
        os.set_handle_inheritable(end, True)
    startup = subprocess.STARTUPINFO(dwFlags=subprocess.STARTF_USESTDHANDLES, hStdInput=ends[0])
    startup.hStdOutput = startup.hStdError = ends[1]
    how = (True, CREATE_SUSPENDED, None, None, startup)
    process, thread, *_ = _winapi.CreateProcess(None, command_line, None, None, *how)
    kernel32.FreeConsole()
    kernel32.ResumeThread(c_void_p(thread))
    _winapi.WaitForSingleObject(process, _winapi.INFINITE)
    return _winapi.GetExitCodeProcess(process)


if __name__ == "__main__":
    os._exit(start_and_leave(*sys.argv[1:]))
