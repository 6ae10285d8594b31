"""Show versions, the back ends found, and which one would be used."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from uncuda._activation.switch import activate
from uncuda._backends import detection, loading
from uncuda._backends.session import active_target
from uncuda._base import marks, paths, settings
from uncuda._base.version import __version__
from uncuda._tables.backends import HARDWARE, RECORDS
from uncuda.exceptions import UncudaError

from .options import add_backend_option


def configure(parser: argparse.ArgumentParser) -> None:
    add_backend_option(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument(
        "--cmake-prefix", action="store_true", help="print only the folder for CMAKE_PREFIX_PATH"
    )


def _describe_backend(finding: detection.Finding) -> dict[str, Any]:
    record = finding.record
    version = getattr(sys.modules.get(record.adapter or ""), "__version__", None)
    return {
        "name": record.backend.value,
        "hardware": record.display_name,
        "available": finding.device_count > 0,
        "device_count": finding.device_count,
        "adapter_version": version and str(version),
        "detail": finding.detail,
    }


def collect(backend: str | None) -> dict[str, Any]:
    options = settings.Options.resolve(backend)
    report: dict[str, Any] = {
        "uncuda": __version__,
        "python": sys.version.split()[0],
        **dict.fromkeys(("torch", "backends", "chosen", "reason", "redirect")),
    }
    try:
        report["torch"] = str(loading.import_torch(options.backend).__version__)
        # Only activating shows which mechanism takes hold.
        with activate(backend):
            target = active_target()
            if target is None:
                report["reason"] = "UNCUDA_NO_PATCH is set"
            else:
                report["chosen"] = target.record.backend.value
                report["reason"] = target.reason
                report["redirect"] = target.mechanism
    except UncudaError as error:
        report["reason"] = str(error)
    report["backends"] = [_describe_backend(detection.probe(RECORDS[b])) for b in HARDWARE]
    return report


def execute(arguments: argparse.Namespace) -> int:
    import contextlib
    import json

    if arguments.cmake_prefix:
        print(paths.PREFIX)
        return 0
    # Adapters print while they load.
    with contextlib.redirect_stdout(sys.stderr):
        report = collect(arguments.backend)
    if arguments.json:
        print(json.dumps(report, indent=2))
        return 0
    for name in ("uncuda", "python", "torch"):
        print(f"{name:<10}{report[name] or 'not available'}")
    print("\nBack ends")
    for backend in report["backends"]:
        mark = marks.OK if backend["available"] else marks.SKIPPED
        version = f" (adapter {backend['adapter_version']})" if backend["adapter_version"] else ""
        print(f"  {mark} {backend['name']:<5} {backend['hardware']}{version}: {backend['detail']}")
    print(f"\n{'chosen':<10}{report['chosen'] or 'none'}, because {report['reason']}")
    print(f"{'redirect':<10}{report['redirect'] or 'none'}")
    return 0
