"""safetensors, for torch.

A stand-in has the usual header, with our mark among its metadata, and no bytes for an unknown
tensor. safetensors by itself refuses to load it.
"""

from __future__ import annotations

import io
import json
import math
import os
import struct
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, NamedTuple

import torch

from uncuda._base.journal import Journal
from uncuda._torch import values

from .. import patching
from ..disk import keeping, scratch, view, watching
from . import tensors

Original = Callable[..., Any]

_METADATA, _OURS = "__metadata__", "uncuda"
_LENGTH = struct.Struct("<Q")
_LONGEST_HEADER = 100_000_000
# Enough for the settings that bitsandbytes keeps in a tensor, and for a table of positions.
_MOST_FETCHED = 8192
_TYPE_NAMES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F4": "float4_e2m1fn_x2",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_TYPES = {code: getattr(torch, name) for code, name in _TYPE_NAMES.items() if hasattr(torch, name)}
_CODES = {dtype: code for code, dtype in _TYPES.items()}


class _Entry(NamedTuple):
    code: str
    shape: list[int]
    #: Nothing, if it is unknown.
    data: bytes = b""


def _read_header(file: IO[bytes]) -> tuple[dict[str, Any], Any, int]:
    """The tensors in the order of their data, the metadata, and where the data begins."""
    (length,) = _LENGTH.unpack(file.read(_LENGTH.size).ljust(_LENGTH.size, b"\xff"))
    if length > _LONGEST_HEADER:
        raise ValueError("it is not a safetensors file")
    header = json.loads(file.read(length))
    metadata = header.pop(_METADATA, None)
    in_order = sorted(header.items(), key=lambda item: item[1]["data_offsets"][1])
    return dict(in_order), metadata, _LENGTH.size + length


def _stand_in(entries: Mapping[str, _Entry], metadata: Any) -> bytes:
    header: dict[str, Any] = {_METADATA: {_OURS: watching.MARK, **(metadata or {})}}
    end = 0
    for name, (code, shape, data) in entries.items():
        header[name] = {"dtype": code, "shape": shape, "data_offsets": [end, end + len(data)]}
        end += len(data)
    text = json.dumps(header).encode()
    watching.escapes.add(watching.Escape.STAND_IN)
    return b"".join([_LENGTH.pack(len(text)), text, *(entry.data for entry in entries.values())])


def stand_in_for(state: Mapping[str, Any], metadata: Any) -> bytes:
    """Tensors on `meta` count as unknown."""

    def entry(tensor: Any) -> _Entry:
        code, shape = _CODES[tensor.dtype], list(tensor.shape)
        if code == "F4":
            shape[-1] *= 2
        is_small = values.is_small(tensor.numel(), tensor.dtype)
        if tensor.is_meta or not is_small or not tensor.numel() or tensors.is_unknown(tensor):
            return _Entry(code, shape)
        data = bytearray(tensor.nbytes)
        torch.frombuffer(data, dtype=tensor.dtype).copy_(tensor.detach().cpu().reshape(-1))
        return _Entry(code, shape, bytes(data))

    # safetensors lays out the widest types first.
    order = sorted(state, key=lambda name: (-state[name].dtype.itemsize, name))
    return _stand_in({name: entry(state[name]) for name in order}, metadata)


def stand_in_from(source: IO[bytes], fetch: Callable[[int, int], bytes]) -> bytes:
    """From a file of which little can be read: `fetch(start, size)` gives a part of it."""
    header, metadata, base = _read_header(source)

    def entry(own: dict[str, Any]) -> _Entry:
        start, end = own["data_offsets"]
        is_wanted = own["dtype"][0] in "IU" and own["shape"] and 0 < end - start <= _MOST_FETCHED
        data = fetch(base + start, end - start) if is_wanted else b""
        return _Entry(own["dtype"], own["shape"], data)

    with ThreadPoolExecutor(8) as pool:
        return _stand_in(dict(zip(header, pool.map(entry, header.values()), strict=True)), metadata)


def _is_stand_in(head: bytes) -> bool:
    return watching.MARK.encode() in head[:128]


class _Slice:
    def __init__(self, file: _File, name: str, entry: dict[str, Any]) -> None:
        self._file, self._name, self._entry = file, name, entry

    def get_shape(self) -> list[int]:
        return list(self._entry["shape"])

    def get_dtype(self) -> str:
        return self._entry["dtype"]

    def __getitem__(self, index: Any) -> Any:
        return self._file.placed(self._file.on_host(self._name)[index])


class _File:
    """As `safe_open` gives. That maps the whole file for writing, which the kernel may refuse."""

    def __init__(self, file: IO[bytes], device: Any) -> None:
        self._entries, self._metadata, self._base = _read_header(file)
        # A slice may be read after its file is closed, and from any thread.
        self._content = file.getvalue() if isinstance(file, io.BytesIO) else None
        self._descriptor = None if self._content else os.dup(file.fileno())
        self._device = f"cuda:{device}" if isinstance(device, int) else device or "cpu"
        sizes = (self._size_if_small(entry) for entry in self._entries.values())
        self._reads_larger = sum(filter(tensors.is_larger, sizes)) <= tensors.MOST_READ_OF_LARGER

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        if (descriptor := getattr(self, "_descriptor", None)) is not None:
            close(descriptor)

    def __enter__(self) -> _File:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    @staticmethod
    def _size_if_small(entry: dict[str, Any]) -> int:
        start, end = entry["data_offsets"]
        dtype = _TYPES.get(entry["dtype"], torch.uint8)
        return end - start if values.is_small(math.prod(entry["shape"]), dtype) else 0

    def _entry(self, name: str) -> dict[str, Any]:
        if name not in self._entries:
            raise sys.modules["safetensors"].SafetensorError(f"File does not contain tensor {name}")
        return self._entries[name]

    def on_host(self, name: str) -> Any:
        entry = self._entry(name)
        dtype, shape = _TYPES[entry["dtype"]], list(entry["shape"])
        if entry["dtype"] == "F4":
            shape[-1] //= 2
        start, size = self._base + entry["data_offsets"][0], self._size_if_small(entry)
        if not math.prod(shape):
            return torch.empty(shape, dtype=dtype, device="cpu")
        if not size or (tensors.is_larger(size) and not self._reads_larger):
            return tensors.unknown(shape, dtype)
        if self._descriptor is None:
            data = (self._content or b"")[start : start + size]
        else:
            data = os.pread(self._descriptor, size, start)
        return torch.frombuffer(bytearray(data), dtype=dtype).reshape(shape)

    def placed(self, tensor: Any) -> Any:
        return tensor.to(self._device)

    def keys(self) -> list[str]:
        return sorted(self._entries)

    def offset_keys(self) -> list[str]:
        return list(self._entries)

    def metadata(self) -> dict[str, str] | None:
        return {key: text for key, text in (self._metadata or {}).items() if key != _OURS} or None

    def get_tensor(self, name: str) -> Any:
        return self.placed(self.on_host(name))

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self._entries}

    def get_slice(self, name: str) -> _Slice:
        return _Slice(self, name, self._entry(name))


def _replace_safe_open(journal: Journal) -> None:
    original, is_active = sys.modules["safetensors"].safe_open, [True]

    class safe_open:
        def __new__(cls, filename: Any, framework: str, device: Any = "cpu", **rest: Any) -> Any:
            if not is_active:
                return original(filename, framework, device, **rest)
            filename = view.current(filename)
            if framework not in ("pt", "torch", "pytorch") or not os.path.isfile(filename):
                return original(filename, framework, device, **rest)
            with scratch.unwatched(), open(filename, "rb") as file:
                if not _is_stand_in(file.peek()):
                    # For its own checks and errors. For NumPy it maps only for reading.
                    original(filename, "numpy")
                return _File(file, device)

    journal.on_undo(is_active.clear)
    patching.replace_aliases(journal, {original: safe_open})


def _load(original: Original, data: bytes) -> Any:
    return _File(io.BytesIO(data), "cpu").get_tensors() if _is_stand_in(data) else original(data)


def _has_unknown(state: Any) -> bool:
    """Also raises what safetensors would, if its release checks apart from copying."""
    if check := getattr(sys.modules["safetensors.torch"], "_evaluate_tensors_for_save", None):
        check(state)
    return isinstance(state, dict) and any(
        isinstance(tensor, torch.Tensor) and tensors.is_unknown(tensor) for tensor in state.values()
    )


def _save(original: Original, tensors: Any, metadata: Any = None) -> bytes:
    return (stand_in_for if _has_unknown(tensors) else original)(tensors, metadata)


def _save_file(original: Original, tensors: Any, filename: Any, metadata: Any = None) -> None:
    if not _has_unknown(tensors):
        return original(tensors, keeping.destination(filename), metadata)
    with scratch.unwatched(), open(keeping.withhold(filename), "wb") as file:
        file.write(stand_in_for(tensors, metadata))


def install(journal: Journal) -> None:
    journal.when_imported("safetensors", lambda: _replace_safe_open(journal))
    patching.intercept(journal, "safetensors.torch:load", _load)
    patching.intercept(journal, "safetensors.torch:save", _save)
    patching.intercept(journal, "safetensors.torch:save_file", _save_file)
