"""What bounds the memory that one file takes. docs/reference/check.md states the same figures."""

from __future__ import annotations

from .kinds import Kind

_KIB, _MIB = 1 << 10, 1 << 20

MAX_BYTES = {
    Kind.PYTHON: 8 * _MIB,
    # Outputs hold images.
    Kind.NOTEBOOK: 64 * _MIB,
    Kind.CUDA: 4 * _MIB,
    # Locked lists hold hashes.
    Kind.PIP: _MIB,
    Kind.CONDA: 256 * _KIB,
    Kind.TOML: 256 * _KIB,
    Kind.SETUP_CFG: 256 * _KIB,
}
#: Python's parser takes up to a kilobyte for each.
MAX_TOKENS = 400_000
MAX_CELLS = 10_000
MAX_JSON_VALUES = 3_000_000


def in_units(size: int) -> str:
    return f"{size // _MIB} MiB" if size >= _MIB else f"{size // _KIB} KiB"
