"""The doctor's functions, which `uncuda` exports under vramsuite's names."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from uncuda import _probe
from uncuda._backends import installed
from uncuda._base import files
from uncuda.exceptions import ValidationError

from . import documents

Json = dict[str, Any]

DEFAULT_CARD = "system.vramcard.json"
MAX_CARD_MIB = 4


class _Fields(Json):
    """A dictionary whose keys are attributes too, as in vramsuite's result."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def checked(function: Callable[..., Any], *values: Any) -> Any:
    """Call into C++ with values of the user's, which must be JSON's."""
    try:
        for value in values:
            documents.check_depth(value)
        return function(*values)
    except (TypeError, ValueError) as error:
        raise ValidationError(str(error)) from None


def _megabytes(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 2**40:
        raise ValidationError(f"{name} must be a number of MB under 2**40, not {value!r}")
    return int(-(-value // 1))


def collect_fingerprint(*, with_mpi: bool = True) -> Json:
    """Describe the machine: `runtime`, `torch`, `devices`, its libraries and MPI."""
    return _probe.collect_fingerprint(installed.context(), with_mpi, installed.time_limit())


def run_doctor(
    with_probe: bool = False,
    probe_max_mb: int = 1024,
    probe_step_mb: int = 128,
    probe_floor_mb: int = 2048,
    probe_max_free_ratio: float = 0.9,
    estimate_mb: int | None = None,
    with_compute_check: bool = False,
    *,
    full: bool = False,
    with_mpi: bool = True,
) -> Json:
    """Return what `uncuda doctor --json` prints. Nothing is printed or saved."""
    if not isinstance(probe_max_free_ratio, int | float):
        raise ValidationError(f"the probe's share must be a number, not {probe_max_free_ratio!r}")
    sizes = (probe_max_mb, probe_step_mb, probe_floor_mb)
    limits = (*(_megabytes(size, "a probe's size") for size in sizes), probe_max_free_ratio)
    required = None if estimate_mb is None else _megabytes(estimate_mb, "the estimate")
    options = (bool(with_mpi), bool(full), bool(with_compute_check), limits if with_probe else None)
    result = checked(
        _probe.run_doctor, installed.context(), installed.time_limit(), *options, required
    )
    if full:
        from .full import add_checks

        add_checks(result)
    return result


def create_vramcard(fingerprint: Json | None = None) -> Json:
    return checked(
        _probe.create_card, collect_fingerprint() if fingerprint is None else fingerprint
    )


def save_vramcard(path: str | os.PathLike[str] = DEFAULT_CARD, card: Json | None = None) -> Path:
    """Write a card, by default this machine's, whole or not at all."""
    path = Path(path)
    files.check_writable(path)
    card = create_vramcard() if card is None else card
    text = checked(lambda it: json.dumps(it, indent=2, ensure_ascii=False, allow_nan=False), card)
    try:
        files.write_atomically(path, text + "\n")
    except OSError as error:
        raise ValidationError(f"cannot write {path}: {error.strerror}") from None
    return path


def load_vramcard(path: str | os.PathLike[str]) -> Json:
    """Parse a card without validating it."""
    card = documents.read_json(path, MAX_CARD_MIB)
    if not isinstance(card, dict):
        raise ValidationError(f"cannot read {os.fspath(path)}: a card is a JSON object")
    return card


def load_sound_card(path: str) -> Json:
    card = load_vramcard(path)
    for fault in checked(_probe.structure_errors, card):
        raise ValidationError(f"{path} is not a card: {fault['field']} {fault['message']}")
    return card


def compare_vramcards(left: Json, right: Json) -> Json:
    for card in (left, right):
        if not isinstance(card, dict):
            raise ValidationError(f"a card is a dict, not {type(card).__name__}")
    return checked(_probe.compare_cards, left, right)


def validate_vramcard(card: Any) -> Json:
    return checked(_probe.validate_card, card)


def estimate_oom_risk(required_mb: int, memory: Mapping[str, Any] | None) -> Json:
    """Rate a need against a card's `memory` section."""
    required = _megabytes(required_mb, "required_mb")
    if not isinstance(memory, Mapping | None):
        raise ValidationError(f"memory must be a card's section, not {type(memory).__name__}")
    memory = dict(memory or {})
    for fault in checked(_probe.structure_errors, {"memory": memory}):
        if fault["field"].startswith("memory."):
            raise ValidationError(f"{fault['field']} {fault['message']}")
    return _Fields(checked(_probe.estimate_risk, required, memory))
