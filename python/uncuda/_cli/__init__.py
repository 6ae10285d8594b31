"""The `uncuda` command. Each subcommand is a module with `configure` and `execute`."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from types import ModuleType

from uncuda._base import log
from uncuda._base.platform import system
from uncuda._base.version import __version__
from uncuda.exceptions import UncudaError, ValidationError

_COMMANDS = (
    "run",
    "check",
    "port",
    "info",
    "doctor",
    "card",
    "fit",
    "error",
    "build",
    "nvcc",
    "verify",
    "bench",
    "vllm",
)


def _module(command: str) -> ModuleType:
    return importlib.import_module(f".{command}", __name__)


def _parser(commands: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="uncuda",
        description="Run PyTorch programs written for NVIDIA GPUs on the hardware that is there.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"uncuda {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in commands:
        module = _module(name)
        summary = module.__doc__
        module.configure(
            subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    system.prepare_output()
    program: list[str] = []
    if words[:1] in (["run"], ["nvcc"]):
        options, program = _module(words[0]).split(words[1:])
        words = [words[0], *options]
    # Loading the other commands would delay the start of every program.
    commands = words[:1] if words and words[0] in _COMMANDS else _COMMANDS
    arguments = _parser(commands).parse_args(words, argparse.Namespace(program=program))
    try:
        # The doctor reports a bad variable among its findings.
        if arguments.command != "doctor":
            log.configure_from_environment()
        status: int = _module(arguments.command).execute(arguments)
        sys.stdout.flush()
    except ValidationError as error:
        log.say(f"error: {error}")
        return 2
    except UncudaError as error:
        log.say(f"{type(error).__name__}: {error}")
        return 1
    except OSError as error:
        if not system.is_broken_pipe(error):
            raise
        # Python would flush stdout, and fail again, on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    return status
