"""The checks of `doctor --full` that need Python. The others are in src/probe/installation."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from . import torch_import, variables


def add_checks(result: dict[str, Any]) -> None:
    findings = []

    def record(topic: str, code: str, status: str, detail: str, fix: str) -> None:
        check = {"topic": topic, "status": status, "detail": detail, "fix": fix}
        result["installation"]["checks"].append(check)
        if fix:
            findings.append({"level": status, "code": code, "message": detail, "fix": fix})

    def add(topic: str, code: str, problems: Iterable[tuple[str, str]], all_is_well: str) -> None:
        for detail, fix in list(problems) or [(all_is_well, "")]:
            record(topic, code, "error" if fix else "ok", detail, fix)

    add("settings", "installation-settings", variables.problems(), "uncuda's variables are valid")
    if result["torch"]["available"]:
        add("torch import", "torch-broken", torch_import.problems(), "`import torch` works")
    # On Windows, the check of the compiler has said that CUDA kernels need Linux.
    if sys.platform != "win32":
        from . import kernel

        record("clang", "installation-clang", *kernel.examine())
    levels = ("error", "warning", "note")
    findings += result["findings"]
    result["findings"] = sorted(findings, key=lambda finding: levels.index(finding["level"]))
