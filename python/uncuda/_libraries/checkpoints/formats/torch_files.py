"""`torch.load` and `torch.save`.

A stand-in is torch's own archive, in which the record of each unknown storage is empty and has a
twin that says so. torch by itself refuses to load it.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import pickletools
import struct
import threading
import types
import zipfile
from collections.abc import Callable
from typing import IO, Any

import torch

from uncuda._base.journal import Journal
from uncuda._torch import values

from .. import patching
from ..disk import keeping, scratch, view, watching
from . import tensors

Original = Callable[..., Any]

_UNKNOWN = "unknown/"
_DATA = "data/"
# In the old format these come before the data: three of the format, the object, and the keys.
_PICKLES = 5

_thread = threading.local()
#: The file that we opened for each of torch's writers, by the writer's identity.
_files: dict[int, IO[bytes]] = {}


class _Reading:
    """Decides for each storage of one file whether it is read."""

    def __init__(self) -> None:
        self.dtype = torch.uint8
        #: By the identity of each storage so far.
        self.dtypes: dict[int, Any] = {}
        self._allowance = tensors.MOST_READ_OF_LARGER

    def wants(self, size: int, dtype: Any) -> bool:
        is_small = values.is_small(size // dtype.itemsize, dtype)
        if is_small and tensors.is_larger(size):
            self._allowance -= size
            return self._allowance >= 0
        return is_small

    def through(self, pickle_module: Any) -> Any:
        """Only the unpickler learns a storage's type."""
        reading = self

        class Unpickler(pickle_module.Unpickler):
            def load(self) -> Any:
                load_saved = self.persistent_load  # type: ignore[has-type]

                def persistent_load(saved: Any) -> Any:
                    if saved[0] not in ("storage", b"storage"):
                        return load_saved(saved)
                    reading.dtype = getattr(saved[1], "dtype", torch.uint8)
                    storage = load_saved(saved)
                    reading.dtypes[storage._untyped_storage._cdata] = storage.dtype
                    return storage

                self.persistent_load = persistent_load
                return super().load()

        return types.SimpleNamespace(Unpickler=Unpickler, load=pickle_module.load)


def _get_storage(original: Original, archive: Any, name: str, size: int, kind: Any) -> Any:
    """A lazy loader calls this itself, and then only the size is known."""
    reading = getattr(_thread, "reading", None)
    dtype = reading.dtype if reading else torch.uint8 if size % 2 else torch.float16
    is_wanted = reading.wants(size, dtype) if reading else not tensors.is_larger(size)
    if archive.has_record(_UNKNOWN + name) or (not is_wanted and archive.has_record(name)):
        return tensors.unknown(size // dtype.itemsize, dtype)
    return original(archive, name, size, kind)


def _open_reader(original: Original, archive: Any, file: Any) -> None:
    original(archive, view.current(file) if isinstance(file, str) else file)


def _load(original: Original, f: Any, *args: Any, **options: Any) -> Any:
    # The kernel may refuse to map a file that is larger than the memory.
    return original(f, *args, **({**options, "mmap": False} if view.is_path(f) else options))


def _unpickle(
    original: Original, f: Any, location: Any, pickle_module: Any, *args: Any, **options: Any
) -> Any:
    outer, _thread.reading = getattr(_thread, "reading", None), _Reading()
    try:
        return original(f, location, _thread.reading.through(pickle_module), *args, **options)
    finally:
        _thread.reading = outer


def _unpickle_legacy(original: Original, f: Any, *args: Any, **options: Any) -> Any:
    start, first = f.tell(), f.read(1)
    f.seek(start)
    # A stand-in is an archive, and from torch 2.16 a pickled storage comes straight here.
    if torch.serialization._is_zipfile(f):
        return torch.load(f, *args, weights_only=False)
    # The oldest format of all is a tar file.
    if first != pickle.PROTO:
        return original(f, *args, **options)
    return _unpickle(original, f, *args, **options)


def _set_from_file(original: Original, storage: Any, f: Any, offset: Any, *args: Any) -> Any:
    reading = getattr(_thread, "reading", None)
    if reading is None or (dtype := reading.dtypes.get(storage._cdata)) is None:
        return original(storage, f, offset, *args)
    start = f.tell() if offset is None else offset
    f.seek(start)
    count, size = f.read(8), storage.nbytes()
    # A stand-in of a download has a hole in the place of all its data.
    is_hole = size and count == struct.pack("<q", 0)
    if len(count) < 8 or (not is_hole and reading.wants(size, dtype)):
        f.seek(start)
        if offset is None:
            return original(storage, f, offset, *args)
        # Not through the descriptor, whose position is no longer the buffer's.
        return original(storage, f, None, False, *args[1:])
    f.seek(start + 8 + size)
    values.forget(torch.empty(0, dtype=dtype, device=storage.device).set_(storage))
    return storage


def _write_unknown(archive: Any, name: str) -> None:
    archive.write_record(_UNKNOWN + name, watching.MARK, len(watching.MARK))
    archive.write_record(name, b"", 0)


def _open_writer(original: Original, archive: Any, file: Any, *args: Any, **options: Any) -> None:
    """For those that write an archive piece by piece, and so cannot be judged beforehand."""
    if isinstance(file, str) and not scratch.thread.is_unwatched:
        file = _files[id(archive)] = open(file, "wb")  # noqa: SIM115
    original(archive, file, *args, **options)


def _write_record(original: Original, archive: Any, name: str, data: Any, size: int) -> None:
    if size and isinstance(data, torch.UntypedStorage) and tensors.is_unknown(data):
        watching.escapes.add(watching.Escape.STAND_IN)
        _write_unknown(archive, name)
    else:
        original(archive, name, data, size)


def _close_writer(original: Original, archive: Any) -> None:
    original(archive)
    if file := _files.pop(id(archive), None):
        file.close()


class _Records:
    """Takes the place of torch's writer."""

    def __init__(self) -> None:
        self.known: list[tuple[str, Any, int]] = []
        self.unknown: list[str] = []
        self.has_suspect_arrays = False

    def write_record(self, name: str, data: Any, size: int) -> None:
        if name.startswith(_DATA) and size and tensors.is_unknown(data):
            self.unknown.append(name)
            return
        self.known.append((name, data, size))
        if name == "data.pkl":
            has_arrays = b"numpy" in data and watching.are_arrays_at_large()
            self.has_suspect_arrays = has_arrays or watching.MARK.encode() in data

    def write(self, f: Any, *, as_stand_in: bool) -> None:
        with (
            scratch.unwatched() if isinstance(f, str) else contextlib.nullcontext(),
            torch.serialization._open_zipfile_writer(f) as archive,
        ):
            if as_stand_in:
                _write_unknown(archive, "mark")
            for record in self.known:
                archive.write_record(*record)
            for name in self.unknown:
                _write_unknown(archive, name)


def _save(original: Original, *args: Any, **kwargs: Any) -> None:
    given = patching.arguments(original, args, kwargs)
    f, serialization = given.get("f"), torch.serialization
    is_path = isinstance(f, (str, os.PathLike))
    if not (is_path or hasattr(f, "write")) or "obj" not in given:
        return original(*args, **kwargs)
    records = _Records()
    if not serialization._serialization_tls.skip_data:
        serialization._save(
            given["obj"],
            records,
            given.get("pickle_module", pickle),
            given.get("pickle_protocol", serialization.DEFAULT_PROTOCOL),
            given.get("_disable_byteorder_record", False),
        )
    if records.unknown or records.has_suspect_arrays:
        watching.escapes.add(watching.Escape.STAND_IN)
        return records.write(keeping.withhold(f) if is_path else f, as_stand_in=True)
    f = os.fspath(keeping.destination(f)) if is_path else f
    with watching.vouched():
        if records.known and given.get("_use_new_zipfile_serialization", True):
            records.write(f, as_stand_in=False)
        else:
            original(**{**given, "f": f})


def write_stand_in(source: IO[bytes], path: str) -> bool:
    """From a file of which little can be read. Say whether it is one that `torch.save` wrote."""
    size, _, head = source.seek(0, os.SEEK_END), source.seek(0), source.read(15)
    source.seek(0)
    with scratch.unwatched():
        if head == pickle.dumps(torch.serialization.MAGIC_NUMBER, protocol=2):
            for _ in range(_PICKLES):
                list(pickletools.genops(source))
            length, _ = source.tell(), source.seek(0)
            with open(path, "wb") as file:
                file.write(source.read(length))
                file.seek(size)
                file.write(watching.MARK.encode())
            return True
        if not head.startswith(b"PK"):
            return False
        archive, records = zipfile.ZipFile(source), _Records()
        names = {name.partition("/")[2]: name for name in archive.namelist()}
        if "data.pkl" not in names or "constants.pkl" in names:
            return False
        records.unknown = [name for name in names if name.startswith(_DATA)]
        for name in names.keys() & {"data.pkl", "byteorder"}:
            content = archive.read(names[name])
            records.known.append((name, content, len(content)))
        records.write(path, as_stand_in=True)
    return True


def install(journal: Journal) -> None:
    handlers: dict[str, patching.Handler] = {
        "serialization.load": _load,
        "serialization._load": _unpickle,
        "serialization._legacy_load": _unpickle_legacy,
        "serialization.save": _save,
        "UntypedStorage._set_from_file": _set_from_file,
        "PyTorchFileReader.__init__": _open_reader,
        "PyTorchFileReader.get_storage_from_record": _get_storage,
        "PyTorchFileWriter.__init__": _open_writer,
        "PyTorchFileWriter.write_record": _write_record,
        "PyTorchFileWriter.write_end_of_file": _close_writer,
    }
    for name, handler in handlers.items():
        patching.intercept(journal, f"torch:{name}", handler)
