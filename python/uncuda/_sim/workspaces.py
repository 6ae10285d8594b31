"""The cuBLAS workspaces that a release of torch takes from its allocator. Needs no torch."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from uncuda._tables.gpus import MIB, Profile

_DEFAULT = ":4096:2:16:8"
# The first two are inferred from when pytorch/pytorch's pull requests 168175 and 175344 landed.
_UNIFIED_FROM = (2, 11)
_LARGE_ON_BLACKWELL_FROM = (2, 12)
_RELEASED_FROM = (2, 15)


class Workspaces(NamedTuple):
    blas: int
    #: 0 where cuBLASLt shares the workspace of cuBLAS.
    blas_lt: int
    #: Whether they are held from the first product on, or only during each.
    kept: bool


def _configured_size(config: str) -> int | None:
    pairs = re.findall(r":([0-9]{1,9}):([0-9]{1,3})", config)
    return sum(int(kib) * 1024 * int(count) for kib, count in pairs) if pairs else None


def _default_size(profile: Profile | None, release: tuple[int, ...]) -> int:
    if profile is not None and profile.vendor == "amd":
        return 128 * MIB if profile.capability[0] == 9 else 32 * MIB
    major = profile.capability[0] if profile else 8
    if major == 9 or (major >= 10 and release >= _LARGE_ON_BLACKWELL_FROM):
        return 32 * MIB
    return _configured_size(_DEFAULT) or 0


def workspaces(
    profile: Profile | None, release: tuple[int, ...], variables: Mapping[str, str]
) -> Workspaces:
    if profile is not None and profile.vendor == "huawei":
        return Workspaces(0, 0, True)

    def switch(name: str, default: bool) -> bool:
        return variables.get(name, str(int(default))) == "1"

    size = _configured_size(variables.get("CUBLAS_WORKSPACE_CONFIG", ""))
    lt_kib = variables.get("CUBLASLT_WORKSPACE_SIZE", "")
    lt_size = int(lt_kib) * 1024 if re.fullmatch("[0-9]{1,9}", lt_kib) else MIB
    return Workspaces(
        _default_size(profile, release) if size is None else size,
        0 if switch("TORCH_CUBLASLT_UNIFIED_WORKSPACE", release >= _UNIFIED_FROM) else lt_size,
        release < _RELEASED_FROM or switch("TORCH_CUBLAS_WORKSPACE_CACHE", False),
    )
