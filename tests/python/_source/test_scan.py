"""Finding files, and working on them in several processes."""

import contextlib
import fcntl
import os
import random
import signal
import struct
import subprocess
import sys
import termios
import textwrap

import pytest

from support import environment, python, succeeded, write
from uncuda._source.scan import files


def test_ignored_files_and_environments_are_skipped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / ".gitignore", "build/\n/top.py\ngen_*.py\ndocs/**/x.py\n")
    write(tmp_path / "src" / ".gitignore", "!gen_kept.py\n")
    write(tmp_path / "env" / "pyvenv.cfg", "")
    kept = ["a.py", "src/gen_kept.py", "src/top.py"]
    for name in (*kept, "top.py", "src/build/a.py", "src/gen_a.py", "docs/x.py", "env/a.py"):
        write(tmp_path / name, "")
    assert files.find([".", "a.py"]) == (kept, {})
    (tmp_path / ".git").mkdir()
    assert files.find(["src", "top.py"])[0] == [*kept[1:], "top.py"]


def test_git_ignores_the_same_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    globs = ["*", "*/", "*.py", "a", "a/", "/a", "a/b", "a/*", "a/**", "a/**/", "**/b", "/x.py"]
    globs += ["a/**/x.py", "[xy].py", "/*", "**", "[", "\\"]
    chance = random.Random(0)
    for top in map(str, range(60)):
        for folder in ("", "a", "a/b", "a/a"):
            write(tmp_path / top / folder / "x.py", "")
        for folder in ("", "a"):
            lines = (chance.choice(["", "!"]) + glob for glob in chance.sample(globs, 3))
            write(tmp_path / top / folder / ".gitignore", "\n".join(lines))
    subprocess.run(["git", "init", "-q"], check=True)
    command = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore", "*.py"]
    assert files.find(["."])[0] == subprocess.check_output(command, text=True).split()


def test_a_worker_that_dies_costs_one_file():
    source = """
        import os
        from uncuda._source.scan import pool
        def read(path):
            return os._exit(1) if path in ("7", "39") else path
        results = pool.run_over(read, [str(n) for n in range(40)])
        print([path for path, result in results.items() if result != path])
    """
    assert succeeded(python(source)) == "['7', '39']"


def test_large_files_share_one_worker(tmp_path):
    for number in range(32):
        write(tmp_path / str(number), "#" * (1100 << 10))
    source = """
        import os, time
        from uncuda._source.scan import pool
        pool.system.usable_cores = lambda: 4
        def read(path):
            time.sleep(0.005)
            return os.getpid()
        print(len(set(pool.run_over(read, os.listdir()).values())))
    """
    assert succeeded(python(source, cwd=tmp_path)) == "1"


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -signal.SIGKILL)],
    ids=["ctrl-c", "killed"],
)
def test_progress_is_shown_and_no_worker_outlives_the_command(tmp_path, send, number, status):
    for name in range(100):
        write(tmp_path / f"{name}.py", "")
    source = """
        import sys, time
        from uncuda._cli import main
        from uncuda._source.check import project
        def check(*arguments):
            time.sleep(0.1)
        project._check = check
        sys.exit(main(["check", "--backend", "cpu", "."]))
    """
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    command = [sys.executable, "-c", textwrap.dedent(source)]
    options = {"stdout": subprocess.PIPE, "stderr": theirs, "start_new_session": True}
    with subprocess.Popen(command, env=environment(), cwd=tmp_path, **options) as process:
        os.close(theirs)
        assert b"checking" in os.read(ours, 100)
        send(process.pid, number)
        # The workers hold this pipe open too.
        assert process.communicate(timeout=60)[0] == b""
    assert process.returncode == status
    with open(ours, "rb", 0) as terminal, contextlib.suppress(OSError):
        assert b"Traceback" not in terminal.read(10_000)
