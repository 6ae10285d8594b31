"""Which back end an activation gets."""

from __future__ import annotations

from typing import NamedTuple

from uncuda._backends.detection import (
    not_found,
    preferred_backend,
    probe,
    why_devices_may_be_hidden,
)
from uncuda._base.settings import HOST_BACKEND
from uncuda._tables.backends import RECORDS, Backend, Record


class Choice(NamedTuple):
    record: Record
    reason: str
    #: Whether the user gets less than `auto` promises, and must be told even when quiet.
    is_fallback: bool = False


def choose(wanted: Backend | None) -> Choice:
    """Only looks: the virtual GPU is compiled later, and that may yet fail."""
    if wanted is None:
        if (preferred := preferred_backend()) is Backend.CPU:
            hidden = why_devices_may_be_hidden()
            return Choice(RECORDS[HOST_BACKEND], hidden or "no accelerator was found", bool(hidden))
        return Choice(RECORDS[preferred], "it is the first accelerator found")
    if wanted is not Backend.SIM and not (finding := probe(RECORDS[wanted])).device_count:
        raise not_found(finding.record, finding.detail)
    return Choice(RECORDS[wanted], "it was asked for")


def without_virtual_gpu(first: Choice, wanted: Backend | None, obstacle: str) -> Choice:
    """The second choice, unless the virtual GPU was asked for."""
    if wanted is Backend.SIM:
        raise not_found(RECORDS[wanted], obstacle)
    reason = f"{first.reason}, and the virtual GPU is not available: {obstacle}"
    return Choice(RECORDS[Backend.CPU], reason, is_fallback=True)
