"""The checks of `doctor --full` that need Python. The others are in src/probe/installation."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from . import torch_import, variables


def add_checks(result: dict[str, Any]) -> None:
    def add(topic: str, code: str, problems: Iterable[tuple[str, str]], all_is_well: str) -> None:
        errors = list(problems)
        status = "error" if errors else "ok"
        result["installation"]["checks"] += [
            {"topic": topic, "status": status, "detail": detail, "fix": fix}
            for detail, fix in errors or [(all_is_well, "")]
        ]
        result["findings"][:0] = [
            {"level": "error", "code": code, "message": detail, "fix": fix}
            for detail, fix in errors
        ]

    add("settings", "installation-settings", variables.problems(), "uncuda's variables are valid")
    if result["torch"]["available"]:
        add("torch import", "torch-broken", torch_import.problems(), "`import torch` works")
