"""The command line of nvidia-smi."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence

from uncuda._backends import guess, smi_path
from uncuda._base import log, settings
from uncuda._base.platform import system
from uncuda._tables.backends import RECORDS, Backend, parse_backend
from uncuda.exceptions import UncudaError

from . import readings, request
from .readings import Gpu, Machine

# NVIDIA's exit statuses.
_BAD_ARGUMENT, _NOT_FOUND = 2, 6
# These choose which build of torch to install by what nvidia-smi says.
_INSTALLERS = ("uv", "uvx")


def _chosen(machine: Machine, listed: str | None) -> list[Gpu]:
    """Empty if one of them does not exist."""
    if listed is None:
        return machine.gpus
    by_name = {
        name.lower(): gpu
        for gpu in machine.gpus
        for name in (str(gpu.number), gpu.uuid, gpu.bus_id, gpu.bus_id[4:])
    }
    names = [name.strip().lower() for name in listed.split(",")]
    return [by_name[name] for name in names] if set(names) <= set(by_name) else []


def _read() -> Machine | None:
    """None where the answer is not ours to give."""
    options = settings.Options.resolve()
    is_for_installer = system.parent_program() in _INSTALLERS
    if settings.switch("NO_PATCH") or not options.report_cuda or is_for_installer:
        return None
    backend = options.backend or parse_backend(os.environ.get(settings.ANNOUNCED) or "auto")
    record = RECORDS[backend] if backend else guess.choose(None)
    if record.backend is Backend.SIM:
        return readings.of_virtual_gpus(options)
    if record.answers_to_cuda:
        return None
    os.environ["UNCUDA_QUIET"] = "yes"
    from . import real_devices

    return real_devices.read()


def _step_aside(words: Sequence[str]) -> int:
    if real := smi_path.real():
        system.become([real, *words], dict(os.environ))
    log.say("nvidia-smi: this machine has none, and uncuda's does not answer this caller")
    return 127


def _run(words: Sequence[str]) -> int:
    if (machine := _read()) is None:
        return _step_aside(words)
    header, page, ids, file, seconds = request.parse(words)
    if seconds:
        log.say("nvidia-smi: a program's memory is as it was when it last started a command")
    if not _chosen(machine, ids):
        print("No devices were found")
        return _NOT_FOUND
    with open(file or 1, "w", errors="replace", closefd=bool(file)) as output:
        while machine:
            lines = (*header, *page(machine, _chosen(machine, ids)))
            output.write("".join(f"{line}\n" for line in lines))
            output.flush()
            if seconds is None:
                break
            time.sleep(seconds)
            header, machine = [], _read()
    return 0


def main(words: Sequence[str]) -> int:
    system.end_silently_on_signals()
    try:
        return _run(words)
    except (UncudaError, OSError) as error:
        log.say(f"nvidia-smi: error: {error}")
        return _BAD_ARGUMENT
