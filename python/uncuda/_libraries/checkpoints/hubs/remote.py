"""A stand-in for a file of weights on a server, made from the few bytes that describe them."""

from __future__ import annotations

import io
import os
import urllib.parse
import urllib.request
from collections.abc import Mapping
from typing import Any

from uncuda._base import notes

from ..disk import scratch
from ..formats import safetensors_files, torch_files

_BLOCK = 1 << 16
_TIMEOUT_S = 60
#: A smaller file of torch's may well be settings or data, and is fetched.
SMALLEST_SPARED = 8 << 20
_MOST_FETCHED = 256 << 20


class RemoteFile(io.RawIOBase):
    def __init__(self, url: str, headers: Mapping[str, str], size: int | None = None) -> None:
        if urllib.parse.urlsplit(url).scheme not in ("http", "https"):
            raise OSError(f"{url} is not an address on the web")
        self._url, self._headers, self._position = url, headers, 0
        if size is None:
            with self._ask(0, 1) as answer:
                whole = answer.headers.get("Content-Range", "").rpartition("/")[2]
                size = int(whole if whole.isdecimal() else answer.headers.get("Content-Length", 0))
        self.size = size

    def _ask(self, start: int, size: int) -> Any:
        asked = {"Range": f"bytes={start}-{start + size - 1}", "User-Agent": "uncuda"}
        request = urllib.request.Request(self._url, headers=asked)
        for name, value in self._headers.items():
            # A token must not follow a redirection.
            request.add_unredirected_header(name, value)
        return urllib.request.urlopen(request, timeout=_TIMEOUT_S)

    def fetch(self, start: int, size: int) -> bytes:
        with self._ask(start, size) as answer:
            # A server may ignore the range, and send the file from its beginning.
            skipped = 0 if answer.status == 206 else start
            if skipped > SMALLEST_SPARED:
                raise OSError("the server does not send parts of a file")
            return answer.read(skipped + size)[skipped:]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        size = min(len(buffer), self.size - self._position)
        data = self.fetch(self._position, size) if size > 0 else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def write_stand_in(file: RemoteFile, path: str) -> bool:
    """Say whether its format allows one."""
    source, partial = io.BufferedReader(file, _BLOCK), scratch.new_file("partial")
    with scratch.unwatched():
        if path.endswith(".safetensors"):
            with open(partial, "wb") as stand_in:
                stand_in.write(safetensors_files.stand_in_from(source, file.fetch))
        elif not torch_files.write_stand_in(source, partial):
            return False
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.replace(partial, path)
    return True


def allow_download(name: str, size: int, obstacle: object) -> None:
    if size > _MOST_FETCHED:
        raise OSError(
            f"uncuda: a run without computing does not fetch the {size / 2**30:.2f} GiB of {name}, "
            f"and cannot do without them: {obstacle}. Download the file first."
        )
    notes.warn(f"{name} was downloaded, since nothing could stand in for it: {obstacle}.")
