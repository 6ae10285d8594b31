"""torch reads a TorchScript archive in C++, so the devices in it are rewritten beforehand."""

from __future__ import annotations

import io
import pickletools
import zipfile
from collections.abc import Callable
from typing import Any

from uncuda._tables.backends import names_cuda

Translate = Callable[[str], str]


def _translated_pickle(content: bytes, translate: Translate) -> bytes:
    """Only the names of devices and of storages' places change, not equal strings elsewhere."""
    operations = list(pickletools.genops(content))
    ends = [*(start for _, _, start in operations[1:]), len(content)]
    memo: dict[Any, Any] = {}
    # The name, value and span of each operation, with what the memo holds in place of its uses.
    steps: list[tuple[str, Any, int | None, int | None]] = []
    for (operation, value, start), end in zip(operations, ends, strict=True):
        if operation.name.endswith("PUT"):
            memo[value] = steps[-1][1]
        else:
            value = memo[value] if operation.name.endswith("GET") else value
            steps.append((operation.name, value, start, end))
    pieces: list[bytes] = []
    copied: int | None = 0
    for at, (_, value, start, end) in enumerate(steps):
        if isinstance(value, str) and names_cuda(value):
            is_place = [step[0] for step in steps[at + 2 : at + 4]] == ["TUPLE", "BINPERSID"]
            is_device = steps[at - 1][1] == "torch device"
            name = (translate(value) if is_place or is_device else value).encode()
            pieces += [content[copied:start], b"X", len(name).to_bytes(4, "little"), name]
            copied = end
    return b"".join([*pieces, content[copied:]])


def translated(source: str | bytes, translate: Translate) -> bytes | None:
    """Takes a path or the content. None if the archive names no CUDA device."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    if not zipfile.is_zipfile(file):
        return None
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        pickles = {name: archive.read(name) for name in names if name.endswith(".pkl")}
        changed = {
            name: _translated_pickle(content, translate)
            for name, content in pickles.items()
            if b"cuda" in content and "/extra/" not in name
        }
        if not changed:
            return None
        with zipfile.ZipFile(result := io.BytesIO(), "w") as copy:
            for name in names:
                copy.writestr(name, changed.get(name) or archive.read(name))
    return result.getvalue()
