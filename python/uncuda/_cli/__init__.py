"""The `uncuda` command. Each subcommand is a module with `configure` and `execute`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

from .. import _log
from .._version import __version__
from ..exceptions import UncudaError, ValidationError
from . import bench, build, card, check, doctor, error, fit, info, port, run, verify, vllm

_COMMANDS = {
    "run": run,
    "check": check,
    "port": port,
    "info": info,
    "doctor": doctor,
    "card": card,
    "fit": fit,
    "error": error,
    "build": build,
    "verify": verify,
    "bench": bench,
    "vllm": vllm,
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="uncuda",
        description="Run PyTorch programs written for NVIDIA GPUs on the hardware that is there.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"uncuda {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        summary = module.__doc__
        module.configure(
            subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    program: list[str] = []
    if words[:1] == ["run"]:
        options, program = run.split(words[1:])
        words = ["run", *options]
    arguments = _parser().parse_args(words, argparse.Namespace(program=program))
    try:
        _log.configure_from_environment()
        status: int = _COMMANDS[arguments.command].execute(arguments)
        sys.stdout.flush()
    except ValidationError as error:
        _log.say(f"error: {error}")
        return 2
    except UncudaError as error:
        _log.say(f"{type(error).__name__}: {error}")
        return 1
    except BrokenPipeError:
        # Python would flush stdout, and fail again, on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    return status
