"""cuda-morph's `check`, `port` and `info`, as functions."""

from __future__ import annotations

import contextlib as _contextlib
import io as _io
import os as _os

from uncuda._backends import guess as _machine
from uncuda._cli import main
from uncuda._source.check import project as _project
from uncuda._source.check.report import CheckReport, CudaDependency
from uncuda.exceptions import ValidationError as _ValidationError

__all__ = ["CheckReport", "CudaDependency", "check_file", "main", "port_file", "show_info"]


def check_file(path: str | _os.PathLike[str]) -> CheckReport:
    """Return what `uncuda check` finds in one file, for this machine's back end."""
    if _os.path.isdir(path):
        raise _ValidationError(f"{_os.fspath(path)!r} is a folder; `uncuda check` takes folders")
    return _project.check([_os.fspath(path)], _machine.choose(None))[0]


def port_file(path: str | _os.PathLike[str], dry_run: bool = False) -> str:
    """Insert the activation, keeping a backup, and return the new text."""
    from uncuda._source import port

    return port.port_file(_os.fspath(path), mode="activate", write=not dry_run)


def show_info() -> str:
    """Return the text of `uncuda info`."""
    with _contextlib.redirect_stdout(_io.StringIO()) as output:
        main(["info"])
    return output.getvalue()
