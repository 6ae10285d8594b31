"""Writing users' files: whole, or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path

from uncuda.exceptions import ValidationError


def relative_path(path: str) -> str | None:
    """From the current folder, with forward slashes. None for a path on another drive."""
    try:
        return os.path.relpath(path).replace(os.sep, "/")
    except ValueError:
        return None


def check_writable(path: Path) -> None:
    """Refuse now what would otherwise fail only after the work is done."""
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir():
        raise ValidationError(f"cannot write {path}: it is a folder")
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise ValidationError(f"cannot write {path}: {folder} is not a writable folder")


def write_atomically(path: Path, text: str | bytes) -> None:
    content = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    path = Path(os.path.realpath(path))
    partial = path.with_name(f".uncuda-{os.urandom(8).hex()}")
    try:
        with open(partial, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
