"""Carries CUDA_VISIBLE_DEVICES over to the variable that a vendor's driver reads."""

from __future__ import annotations

import importlib.util
import os
import sys
from typing import TYPE_CHECKING

from uncuda._tables.backends import Record

if TYPE_CHECKING:
    from uncuda._base.journal import Journal

CUDA_VARIABLE = "CUDA_VISIBLE_DEVICES"


def all_hidden() -> bool:
    """Whether the user asked for no GPU, with an empty list or a negative index."""
    first = os.environ.get(CUDA_VARIABLE, "0").split(",")[0].strip()
    return not first or first.startswith("-")


def is_installed(package: str) -> bool:
    return sys.modules.get(package) is not None or importlib.util.find_spec(package) is not None


def carry(record: Record, value: str | None = None) -> None:
    """A value that the user gave the vendor's variable wins; one that we gave it does not."""
    variable = record.visible_devices_variable
    if variable is None or record.answers_to_cuda:
        return
    marker = f"_UNCUDA_CARRIED_{variable}"
    if os.environ.get(variable) != os.environ.get(marker) and variable in os.environ:
        return
    if value is None:
        value = os.environ.get(CUDA_VARIABLE)
    for name in (variable, marker):
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def carry_if_installed(record: Record) -> None:
    if record.adapter and is_installed(record.adapter):
        carry(record)


def follow(record: Record, journal: Journal) -> None:
    """Programs often set the variable themselves, after they have imported torch."""

    def on_change(name: str, value: str) -> None:
        if name == CUDA_VARIABLE:
            carry(record, value)

    if record.visible_devices_variable is not None:
        journal.when_variable_is_set(on_change)
