"""Runs the program as a child, so that the report gets written however the program ends."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import IO, Any

from uncuda._backends import fallbacks, visible_devices
from uncuda._base import log, settings
from uncuda._base.files import check_writable, write_atomically
from uncuda._base.platform import system
from uncuda._libraries.checkpoints.disk import scratch
from uncuda._tables.backends import RECORDS
from uncuda.exceptions import ValidationError

from . import content, findings, page, summary


def _copy_stderr(source: IO[bytes], found: set[str]) -> None:
    """An adapter reports a CPU fallback nowhere but on stderr."""
    recent = b""
    while chunk := os.read(source.fileno(), 65536):
        recent = recent[-1000:] + chunk
        found.update(fallbacks.operators_named_in(recent.decode(errors="replace")))
        with contextlib.suppress(OSError):
            sys.stderr.buffer.write(chunk)
            sys.stderr.buffer.flush()


def _may_use_adapter(options: settings.Options) -> bool:
    return any(
        record.adapter and visible_devices.is_installed(record.adapter)
        for record in RECORDS.values()
        if options.backend in (None, record.backend)
    )


def _supervise(command: list[str], environment: dict[str, str], found: set[str] | None) -> int:
    stderr = None if found is None else subprocess.PIPE
    with log.ending_if_not_run(command[0]):
        child = system.start_child(command, environment, stderr)
    if found is None:
        return child.wait()
    copier = threading.Thread(target=_copy_stderr, args=(child.stderr, found), daemon=True)
    copier.start()
    child.wait()
    # A process that the program left behind may hold the pipe open.
    copier.join(timeout=2)
    return child.returncode


def _write(report: dict[str, Any], file: str) -> bool:
    path = Path(file)
    is_json = path.suffix.lower() == ".json"
    try:
        write_atomically(path, json.dumps(report, indent=1) if is_json else page.render(report))
    except OSError as error:
        log.say(f"error: cannot write {file}: {error.strerror}")
        return False
    log.say(f"report written to {file}")
    return True


def run_for_findings(command: list[str], environment: dict[str, str]) -> int:
    with tempfile.TemporaryDirectory(prefix="uncuda-", ignore_cleanup_errors=True) as folder:
        status = _supervise(command, environment | findings.collect_in(Path(folder)), None)
        if found := findings.read(Path(folder)):
            log.say(findings.tally(found))
    return system.end_as(status or int(bool(found)))


def run_and_report(
    command: list[str],
    environment: dict[str, str],
    program: list[str],
    file: str | None,
    options: settings.Options,
) -> int:
    """Without a file there is only the summary."""
    if file is not None:
        if Path(file).suffix.lower() not in (".json", ".html", ".htm"):
            raise ValidationError(f"the report's name must end in .json or .html, not {file!r}")
        check_writable(Path(file))
    found: set[str] | None = set() if _may_use_adapter(options) else None
    with tempfile.TemporaryDirectory(prefix="uncuda-report-", ignore_cleanup_errors=True) as folder:
        if options.sanitize:
            environment = environment | findings.collect_in(Path(folder))
        status = _supervise(command, {**environment, settings.REPORT_FOLDER: folder}, found)
        scratch.clear_up_after(Path(folder))
        report = content.collect(
            Path(folder), program, status, sorted(found or ()), options, settings.JOB in environment
        )
    if file is not None and not _write(report, file):
        status = status or 1
    for line in summary.lines(report):
        log.say(line)
    return system.end_as(status or int(bool(report["findings"])))
