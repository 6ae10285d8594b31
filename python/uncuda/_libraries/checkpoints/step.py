"""The step of an activation."""

from __future__ import annotations

from uncuda._backends.target import Target
from uncuda._base.journal import Journal

from .disk import calls, scratch
from .formats import exports, safetensors_files, torch_files
from .hubs import downloads, pretrained, uploads


def install(target: Target, journal: Journal) -> None:
    scratch.begin(journal)
    for part in (calls, torch_files, safetensors_files, exports, downloads, pretrained, uploads):
        part.install(journal)
