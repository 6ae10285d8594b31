"""The back end of one activation."""

from __future__ import annotations

from typing import Any

import torch

from uncuda._base.platform import system, why_unavailable
from uncuda._base.settings import Options
from uncuda._tables.backends import Backend, Record
from uncuda.exceptions import UnsupportedError

from . import visible_devices


class Target:
    def __init__(self, record: Record, options: Options, reason: str) -> None:
        self.record = record
        self.options = options
        self.reason = reason
        self.device_type = record.device_type
        self.translate = record.translate
        self.is_host = record.device_type == "cpu"
        self.reports_cuda = options.report_cuda and not visible_devices.all_hidden()
        #: How device strings are translated; set by the step that installs it.
        self.mechanism = "none needed"
        self.description = record.display_name

    def twin(self, name: str) -> Any:
        """The vendor's counterpart of a dotted `torch.cuda` name, or None."""
        found = None if self.is_host else getattr(torch, self.device_type)
        for part in name.split("."):
            found = getattr(found, self.record.renamed.get(part, part), None)
        return found

    def device_name(self) -> str:
        return system.processor_name() if self.is_host else self.record.display_name

    def unsupported(self, feature: str, advice: str) -> UnsupportedError:
        if "--backend sim" in advice and (reason := why_unavailable("The sim back end")):
            advice += f" {reason}."
        return UnsupportedError(
            f"{feature} is not available on uncuda's {self.record.backend.value} back end. {advice}"
        )

    def announcement(self) -> str:
        """Must not start the device: the program may yet fork, or choose its devices."""
        if self.is_host:
            return (
                f"using the CPU as cuda ({self.reason}); moving a tensor to or from it makes "
                "no copy, mixing devices raises no error, and GPU memory reads 0"
            )
        if self.record.backend is Backend.SIM:
            if self.options.no_compute:
                return (
                    f"using sim as cuda: {self.description}, without computing; losses and other "
                    "results that the program prints mean nothing"
                )
            return f"using sim as cuda: {self.description}, computed on the CPU ({self.reason})"
        return f"using {self.record.backend.value} ({self.description}) as cuda"
