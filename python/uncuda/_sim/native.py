"""The compiled device's C interface. A process can load it once, and never unload it."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import torch

from uncuda._base import log
from uncuda._build import parts
from uncuda._build.library import Library
from uncuda.exceptions import BuildError

_UNCLAIMED = "privateuseone"

_WRAP_GENERATOR = "_Z17THPGenerator_WrapRKN2at9GeneratorE"


class SimLibrary(Library):
    is_registered = False

    def __init__(self, name: str, quiet: bool, alongside: Sequence[str]) -> None:
        """Register the device with torch as PrivateUse1, under `name`.

        The parts in `alongside` are compiled at the same time.
        """
        if (owner := torch._C._get_privateuse1_backend_name()) != _UNCLAIMED:
            raise BuildError(f"torch has one slot for such a device, and '{owner}' has taken it")
        parts.prepare(["sim", *alongside], quiet)
        super().__init__("sim", quiet)
        self.call("register")
        SimLibrary.is_registered = True
        torch.utils.rename_privateuse1_backend(name)

    def default_generator(self, device: int) -> Any:
        """torch has no Python call that gives a PrivateUse1 device's default generator."""
        wrap = ctypes.PyDLL(torch._C.__file__)[_WRAP_GENERATOR]
        generator = ctypes.py_object()
        self.call("default_generator", device, wrap, ctypes.byref(generator))
        return generator.value

    def text(self, name: str, *args: Any) -> str:
        """Call a function that gives a string through its last parameter."""
        text = ctypes.c_char_p()
        self.call(name, *args, ctypes.byref(text))
        return (text.value or b"").decode(errors="replace")

    def numbers(self, name: str, count: int, *args: Any) -> list[int]:
        numbers = (ctypes.c_int64 * count)()
        self.call(name, *args, numbers)
        return list(numbers)

    def allocator_settings(self) -> dict[str, Any]:
        """Those that the model follows, named as in a memory snapshot."""
        expandable, max_split_size, *divisions = self.numbers("allocator_settings", 18)
        return {
            "expandable_segments": bool(expandable),
            "max_split_size": max_split_size,
            "roundup_power2_divisions": {str(1 << at): n for at, n in enumerate(divisions)},
        }

    def check_ignored_settings(self, settings: bytes) -> None:
        try:
            self.call("check_ignored_settings", settings)
        except RuntimeError as error:
            log.warn_that_cuda_refuses(str(error))

    def memory_stats(self, device: int, prefix: str = "") -> dict[str, int]:
        """The counters whose names begin with `prefix`, named as in `torch.cuda.memory_stats`."""
        words = self.text("memory_stats", device, prefix.encode()).split()
        return dict(zip(words[::2], map(int, words[1::2]), strict=True))

    def memory_stat(self, device: int, name: str) -> int:
        return self.memory_stats(device, name)[name]
