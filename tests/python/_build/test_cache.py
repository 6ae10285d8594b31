"""The cache of compiled code, with makers that only write a file."""

import os
import time

import filelock
import pytest

from uncuda._build import cache
from uncuda.exceptions import BuildError, ValidationError

MIB = 1 << 20


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("UNCUDA_CACHE_DIR", str(tmp_path / "my cache"))
    return cache.folder()


def was_made(recipe, size=100, inputs=(), meanwhile=lambda: None):
    made = []

    def make(output):
        made.append(output.write_bytes(b"x" * size))
        meanwhile()
        return map(str, inputs)

    assert cache.Entry("task", recipe).obtain(make).read_bytes() == b"x" * size
    return bool(made)


def age(folder, seconds):
    for path in folder.iterdir():
        os.utime(path, (path.stat().st_mtime - seconds,) * 2)


@pytest.mark.parametrize("suffix", [".so", ".json"])
@pytest.mark.parametrize("content", [None, b"", b"x" * 99, b"y" * 100, b"[]", b'{"output": 1}'])
def test_a_damaged_entry_is_made_again(folder, suffix, content):
    assert [was_made(1), was_made(1)] == [True, False]
    (path,) = folder.glob(f"*{suffix}")
    path.unlink() if content is None else path.write_bytes(content)
    assert [was_made(1), was_made(1)] == [True, False]


def test_inputs_count_by_their_content(tmp_path):
    header = tmp_path / "a.h"
    header.write_text("one")
    assert was_made(1, inputs=[header])
    header.write_text("one")
    assert not was_made(1, inputs=[header])
    times = header.stat().st_atime_ns, header.stat().st_mtime_ns
    header.write_text("two")
    os.utime(header, ns=times)
    assert was_made(1, inputs=[header])
    header.unlink()
    assert was_made(1)


def test_an_input_that_changed_during_the_build_is_not_trusted(tmp_path):
    header = tmp_path / "a.h"

    def edit():
        time.sleep(0.05)  # Past the next tick of the file system's clock.
        header.write_text("two")

    assert was_made(1, inputs=[header], meanwhile=edit)
    assert [was_made(1, inputs=[header]) for _ in range(2)] == [True, False]


def test_a_failure_leaves_the_entry_as_it_was(folder):
    def fail(output):
        output.write_bytes(b"half")
        raise BuildError("planted")

    was_made(1)
    with pytest.raises(BuildError, match="planted"):
        cache.Entry("task", 1).obtain(fail, rebuild=True)
    assert not was_made(1) and not list(folder.glob("*building*"))


def test_what_was_used_longest_ago_makes_room(folder, monkeypatch):
    monkeypatch.setenv("UNCUDA_CACHE_SIZE", "3.5MiB")
    theirs = folder / "notes-0123456789abcdef0123.txt"
    released = folder / f"task-{'0' * 32}"
    for path in (theirs, released):
        path.write_bytes(bytes(MIB))
    for recipe in (1, 2, 3, 1, 4):
        age(folder, 3600)
        was_made(recipe, MIB)
    assert theirs.exists() and not released.exists()
    assert len(list(folder.glob("task-*.lock"))) <= 3
    assert [was_made(recipe, MIB) for recipe in (1, 3, 4, 2)] == [False, False, False, True]


def test_what_is_in_use_stays(folder, monkeypatch):
    monkeypatch.setenv("UNCUDA_CACHE_SIZE", "1MiB")
    was_made("being made again", MIB)
    with filelock.FileLock(cache.Entry("task", "being made again").path.with_suffix(".lock")):
        age(folder, 3600)
        was_made("just found", MIB)
        was_made("new", MIB)
    assert len(list(folder.glob("*.so"))) == 3


def test_bad_settings_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("UNCUDA_CACHE_SIZE", "much")
    with pytest.raises(ValidationError, match="UNCUDA_CACHE_SIZE"):
        was_made(1)
    (tmp_path / "file").touch()
    monkeypatch.setenv("UNCUDA_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(BuildError, match="UNCUDA_CACHE_DIR"):
        was_made(1)


def test_the_default_folder_follows_xdg(tmp_path, monkeypatch):
    monkeypatch.delenv("UNCUDA_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.folder() == tmp_path / "uncuda"


def test_precompiled_headers_make_room_first(folder, monkeypatch):
    monkeypatch.setenv("UNCUDA_CACHE_SIZE", "2.5MiB")
    was_made("oldest", MIB)
    age(folder, 3600)
    headers = cache.Entry("headers", 1).obtain(lambda path: [] * path.write_bytes(bytes(MIB)))
    age(folder, 3600)
    was_made("new", MIB)
    assert not headers.exists() and not was_made("oldest", MIB)
