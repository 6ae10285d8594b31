"""Run a script, module or command that was written for CUDA."""

from __future__ import annotations

import argparse
import os
import shutil
import site
import sys

from uncuda._backends import guess, smi_path
from uncuda._base import log, settings
from uncuda._base.host import host_memory_limit
from uncuda._base.job import Job
from uncuda._base.platform import system
from uncuda._tables.backends import RECORDS, Backend, Record
from uncuda.exceptions import ActivationError, UncudaError, ValidationError

from .options import add_backend_option, add_virtual_gpu_options, positive_integer

_PYTHON_FLAGS = ("-m", "-c", "-")
_SCRIPT_SUFFIXES = (".py", ".pyw", ".pyc", ".pyz")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "uncuda run [options] [--] (SCRIPT | -m MODULE | -c CODE | COMMAND) [ARGS ...]"
    parser.epilog = "Everything after the program's name is the program's."
    add_backend_option(parser)
    parser.add_argument(
        "--report-cuda",
        choices=("yes", "no"),
        help="whether the program is told that it has CUDA (default: yes)",
    )
    parser.add_argument(
        "-q", "--quiet", action="store_true", default=None, help="do not name the device in use"
    )
    parser.add_argument(
        "--report", metavar="FILE", help="write GPU memory and CUDA calls to a .json or .html file"
    )
    parser.add_argument(
        "--no-fast-half",
        dest="fast_half",
        action="store_false",
        default=None,
        help="on the CPU, keep torch's own float16 and bfloat16 kernels",
    )
    add_virtual_gpu_options(parser)
    checks = parser.add_argument_group("is it right for a GPU? (both imply --backend sim)")
    checks.add_argument(
        "--strict", action="store_true", default=None, help="refuse what the card would refuse"
    )
    checks.add_argument(
        "--sanitize",
        action="store_true",
        default=None,
        help="find races, bad accesses and unwritten values; any of them makes the status 1",
    )
    sizing = parser.add_argument_group("will it fit? (the first two imply --backend sim)")
    sizing.add_argument(
        "--no-compute",
        action="store_true",
        default=None,
        help="measure GPU memory without computing, loading weights or saving them",
    )
    sizing.add_argument(
        "--past-oom",
        action="store_true",
        default=None,
        help="go on when the card is full, to learn by how much the program misses",
    )
    sizing.add_argument(
        "--steps",
        metavar="N|all",
        type=lambda text: text if text == "all" else positive_integer(text),
        help="with --no-compute, end after N optimizer steps (default: once the peak is steady)",
    )
    sizing.add_argument(
        "--ranks",
        metavar="N",
        type=positive_integer,
        help="with --no-compute, let one process stand for one rank of a job on N GPUs",
    )
    sizing.add_argument("--rank", metavar="R", type=int, help="which of them (default: 0)")


def split(words: list[str]) -> tuple[list[str], list[str]]:
    """Split into our options and the program, whose arguments argparse must never see."""
    parser = argparse.ArgumentParser()
    configure(parser)
    with_value = {name for a in parser._actions if a.nargs != 0 for name in a.option_strings}
    position = 0
    while position < len(words):
        word = words[position]
        if word == "--":
            return words[:position], words[position + 1 :]
        if not word.startswith("-") or word in _PYTHON_FLAGS or word.startswith("-m"):
            break
        position += 2 if word in with_value else 1
    return words[:position], words[position:]


def _find_command(name: str, path: str | None) -> str | None:
    """Commands installed beside uncuda come first: they run a Python that has it.

    An nvcc there is conda's, which ours on PATH must hide.
    """
    folders = os.pathsep.join(system.command_folders())
    beside = None if name == "nvcc" else shutil.which(name, path=folders)
    return beside or shutil.which(name, path=path)


def _has_other_interpreter(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK)):
        return False
    with open(path, "rb") as script:
        first = script.readline(200)
    is_script = path.endswith(".ps1") or (first.startswith(b"#!") and b"python" not in first)
    return is_script or system.is_compiled_program(first)


def _command_line(program: list[str], path: str | None) -> list[str]:
    name, arguments = program[0], program[1:]
    is_script = name.lower().endswith(_SCRIPT_SUFFIXES) and os.path.exists(name)
    if name.startswith("-"):
        return [sys.executable, *(["--"] if is_script else []), *program]
    if not is_script and (command := _find_command(name, path)):
        return [command, *arguments]
    if not is_script and _has_other_interpreter(name):
        return [os.path.join(".", name), *arguments]
    if os.path.exists(name):
        return [sys.executable, *program]
    raise ValidationError(f"no such file or command: {name}")


def _check_adapter(record: Record) -> None:
    if record.adapter:
        from uncuda._backends import detection

        if obstacle := detection.obstacle_without_torch(record):
            raise detection.not_found(record, obstacle)


def _check_startup_hook() -> None:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    if not any(os.path.exists(os.path.join(folder, "uncuda.pth")) for folder in folders):
        raise ActivationError(
            f"uncuda.pth is not in the site-packages of {sys.executable}, so programs would "
            "run untranslated; install uncuda there with pip, without --target"
        )


def _warn_about_other_python(command: list[str]) -> None:
    name = os.path.basename(command[0]).lower()
    if not name.startswith(("python", "py.exe")):
        return
    if command[1:2] == ["-S"]:
        log.warn_once("python -S skips site-packages, so uncuda will not be active")
    elif not os.path.samefile(os.path.dirname(command[0]) or ".", os.path.dirname(sys.executable)):
        log.warn_once(f"{command[0]} is translated only if uncuda is installed for it too")


def _toolkit_variables(options: settings.Options, environment: dict[str, str]) -> dict[str, str]:
    """Those that make `nvcc` mean ours, if the program is to have the virtual GPU."""
    backend = options.backend or guess.choose("auto").backend
    if backend is not Backend.SIM or not options.report_cuda:
        return {}
    from uncuda._cuda_source import toolkit

    try:
        return toolkit.variables(environment)
    except (UncudaError, OSError) as error:
        log.warn_once(f"uncuda's nvcc is not on PATH: {error}")
        return {}


def _environment(options: settings.Options) -> dict[str, str]:
    environment = {**os.environ, **options.environment()}
    for name in (settings.ANNOUNCED, settings.STEPS, settings.JOB):
        environment.pop(name, None)
    if settings.switch("NO_PATCH"):
        return environment
    if options.backend is Backend.SIM:
        from uncuda._sim.hardware import Hardware

        # For a program of `uncuda nvcc`, which never activates.
        hardware = Hardware.of(options)
        numbers = hardware.visible(environment.get("CUDA_VISIBLE_DEVICES"))
        environment[settings.CARD] = hardware.for_kernels(numbers)
    environment |= smi_path.variables_before_torch(options)
    return environment | _toolkit_variables(options, environment)


def _job(arguments: argparse.Namespace, options: settings.Options) -> Job | None:
    if arguments.ranks is None:
        if arguments.rank is not None:
            raise ValidationError("--rank needs --ranks")
        return None
    if not options.no_compute:
        raise ValidationError("--ranks needs --no-compute")
    return Job.checked(arguments.ranks, arguments.rank or 0, options.gpus or 0)


def execute(arguments: argparse.Namespace) -> int:
    if not arguments.program:
        raise ValidationError("name a script, -m MODULE or a command to run")
    options = settings.Options.resolve(
        arguments.backend,
        arguments.report_cuda,
        arguments.quiet,
        arguments.gpus,
        arguments.gpu,
        arguments.gpu_memory,
        arguments.fast_half,
        arguments.no_compute,
        arguments.past_oom,
        arguments.strict,
        arguments.sanitize,
    )
    if not settings.switch("NO_PATCH"):
        options.check_platform()
    if arguments.steps is not None and not options.no_compute:
        raise ValidationError("--steps needs --no-compute")
    job = _job(arguments, options)
    for_rank = job.variables() if job else {}
    if job:
        options = options._replace(gpus=int(for_rank["UNCUDA_GPUS"]))
    environment = {**_environment(options), **for_rank}
    if options.no_compute and arguments.steps != "all":
        environment[settings.STEPS] = str(arguments.steps or "steady")
    command = _command_line(arguments.program, environment.get("PATH"))
    if options.backend is not None and not settings.switch("NO_PATCH"):
        _check_adapter(RECORDS[options.backend])
    # Refused here, rather than inside the program.
    settings.switch("AUTO_ACTIVATE")
    settings.cache_size()
    host_memory_limit()
    _check_startup_hook()
    _warn_about_other_python(command)

    if arguments.report is not None or options.no_compute or options.past_oom:
        from uncuda._measure.report.supervisor import run_and_report

        return run_and_report(command, environment, arguments.program, arguments.report, options)
    if options.sanitize:
        from uncuda._measure.report.supervisor import run_for_findings

        return run_for_findings(command, environment)
    with log.ending_if_not_run(command[0]):
        system.become(command, environment)
