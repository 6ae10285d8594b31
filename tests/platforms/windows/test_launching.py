"""`uncuda run` as a launcher. None of these programs imports torch."""

import ctypes
import json
import os
import signal
import subprocess
import sys

import pytest

from support import UNCUDA, environment, run, succeeded, uncuda, write

ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"
AWKWARD = [
    "a b",
    "",
    'say "hi"',
    "C:\\a folder\\",
    "back\\\\slashes",
    "a&b|c>d^",
    "größe 模型",
    "*.py",
]
SYNCHRONIZE = 0x100000


def start(source, *flags, **options):
    command = [UNCUDA, "run", *flags, "-c", source]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=environment(), text=True, **pipes, **options)


def waiter_for(pid):
    """A function that tells whether the process ends within so many seconds."""
    kernel32 = ctypes.WinDLL("kernel32")
    handle = kernel32.OpenProcess(SYNCHRONIZE, False, pid)
    assert handle
    return lambda seconds: kernel32.WaitForSingleObject(handle, seconds * 1000) == 0


@pytest.mark.parametrize("status", [0, 3, 0xC0000005])
def test_the_status_is_the_programs(status):
    assert run(f"import os; os._exit({ctypes.c_int32(status).value})").returncode == status


def test_streams_are_the_programs():
    result = run("import sys; print(input().upper()); print('e', file=sys.stderr)", stdin="hi\n")
    assert (result.stdout, result.stderr) == ("HI\n", "e\n")


def test_arguments_and_the_scripts_path_arrive_whole(tmp_path):
    script = write(tmp_path / "my größe 模型" / "Echo.PY", ECHO)
    assert json.loads(succeeded(uncuda("run", script, *AWKWARD, "%PATH%"))) == [*AWKWARD, "%PATH%"]


@pytest.mark.parametrize("name", ["go.bat", "go.cmd"])
def test_a_batch_file_gets_its_arguments_as_text(name, tmp_path):
    folder = tmp_path / "a folder"
    write(folder / "echo.py", ECHO)
    write(folder / name, '@"%PYTHON%" echo.py %*\n@exit /b 4\n')
    words = ["a b", "a&echo.x>made", "k=v,w", "C:\\a folder\\"]
    result = uncuda("run", "go", *words, cwd=folder, PYTHON=sys.executable)
    assert (json.loads(result.stdout), result.returncode) == (words, 4)
    assert not (folder / "made").exists()
    refused = uncuda("run", folder / name, "%PATH%")
    assert refused.returncode == 2 and "cmd.exe would change" in refused.stderr


def test_commands_are_found_beside_python_and_on_path():
    nowhere = {"PATH": os.path.join(os.environ["SYSTEMROOT"], "System32")}
    assert "uncuda" in succeeded(uncuda("run", "cuda-morph", "--version", **nowhere))
    which = uncuda("run", "python", "-c", "import sys; print(ascii(sys.prefix))", **nowhere)
    assert (succeeded(which), which.stderr) == (ascii(sys.prefix), "")
    assert succeeded(uncuda("run", "cmd", "/c", "echo", "%_UNCUDA_INHERITED%", **nowhere)) == "1"


@pytest.mark.parametrize(("name", "text"), [("go.sh", "#!/bin/sh\n"), ("go.ps1", "echo 1\n")])
def test_a_script_that_windows_cannot_start(name, text, tmp_path):
    result = uncuda("run", write(tmp_path / name, text))
    assert result.returncode == 126 and "put its interpreter before it" in result.stderr


def test_the_program_and_its_workers_end_with_the_launcher():
    program = """
import os, subprocess, sys, time
worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
print(os.getpid(), worker.pid, flush=True)
time.sleep(300)
"""
    with start(program) as launcher:
        waiters = [waiter_for(int(pid)) for pid in launcher.stdout.readline().split()]
        launcher.kill()
        assert [has_ended(60) for has_ended in waiters] == [True, True]


def test_what_the_program_leaves_running_stays():
    program = """
import subprocess, sys
print(subprocess.Popen([sys.executable, "-c", "input(); print('still here')"]).pid, flush=True)
"""
    with start(program) as launcher:
        launcher.stdout.readline()
        assert launcher.wait() == 0
        assert launcher.communicate("\n")[0] == "still here\n"


def test_the_launcher_waits_while_the_program_handles_ctrl_c():
    """In a console of its own, so that the key does not reach the tests."""
    program = f"""
import ctypes, sys, time
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
try:
    ctypes.windll.kernel32.GenerateConsoleCtrlEvent({int(signal.CTRL_C_EVENT)}, 0)
    time.sleep(60)
except KeyboardInterrupt:
    time.sleep(2)
    sys.exit(7)
"""
    result = subprocess.run(
        [UNCUDA, "run", "-c", program],
        env=environment(),
        creationflags=subprocess.CREATE_NO_WINDOW,
        capture_output=True,
    )
    assert (result.returncode, result.stderr) == (7, b"")
