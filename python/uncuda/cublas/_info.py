"""Where the libraries are, and whether they work. A child process finds out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from uncuda import _probe
from uncuda._backends import installed


@dataclass(frozen=True)
class CublasInfo:
    """A library can be found, and have a version, without being usable."""

    found: bool
    #: It gave a handle. `available` and `handle_created` are vramsuite's names for this.
    usable: bool
    available: bool
    handle_created: bool
    version: int | None
    version_text: str | None
    library_path: str | None
    error: str | None
    #: Each file that did not load: `path`, `error` and `is_broken`.
    attempts: list[dict[str, Any]] = field(repr=False, hash=False)


class CublasLtInfo(CublasInfo):
    """The same, of cuBLASLt."""


def _summary(library: str) -> dict[str, Any]:
    return dict(_probe.cublas_summary(installed.context(), installed.time_limit())[library])


def collect_cublas_info_dict() -> dict[str, Any]:
    return _summary("cublas")


def collect_cublaslt_info_dict() -> dict[str, Any]:
    return _summary("cublaslt")


def collect_cublas_info() -> CublasInfo:
    return CublasInfo(**collect_cublas_info_dict())


def collect_cublaslt_info() -> CublasLtInfo:
    return CublasLtInfo(**collect_cublaslt_info_dict())
