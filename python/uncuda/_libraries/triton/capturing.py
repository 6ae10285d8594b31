"""Triton's kernels in the CUDA graphs that uncuda records."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only

from uncuda._backends.target import Target
from uncuda._tables.backends import Backend
from uncuda._torch.cuda import graphs
from uncuda._torch.cuda.graph_undo import Undo
from uncuda.exceptions import UnsupportedError

from .arguments import storages_in


def table_of_addresses(target: Target) -> UnsupportedError:
    return target.unsupported(
        "A Triton kernel that writes through a table of addresses, in a CUDA graph",
        "What it writes during the capture could not be undone; launch it outside the graph.",
    )


def _words_of(storage: Any) -> Any:
    """On the host, whatever its device."""
    memory = (ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr())
    return torch.frombuffer(memory, dtype=torch.uint8 if storage.nbytes() % 8 else torch.int64)


def _put(storage: Any, places: Any, words: Any) -> None:
    _words_of(storage)[places] = words


def _keep_changes(undo: Undo, storage: Any, before: Any) -> None:
    """Nothing says where a kernel writes, and a whole key-value cache is too much to hold."""
    places = torch.nonzero(before != _words_of(storage)).flatten()
    words = before[places]
    undo.add(storage, places.nbytes + words.nbytes, functools.partial(_put, storage, places, words))


def launch(target: Target, run: Callable[[Any], None], arguments: Any, written: Any) -> None:
    """Run a kernel during a capture, and again at each replay.

    `written` has the arguments that it may write to, and is None if it may write anywhere.
    """
    if not graphs.is_capturing():
        raise target.unsupported(
            "A Triton kernel in a CUDA graph",
            "It runs on the CPU, so a replay would skip it; launch it outside the graph.",
        )
    if (recorder := graphs.current_recorder()) is None:
        run(arguments)
        return
    if written is None:
        raise table_of_addresses(target)
    undo, in_place = recorder.undo, target.is_host or target.record.backend is Backend.SIM
    with _disable_current_modes():
        # Aliases, because the program may point its own tensors elsewhere before a replay.
        arguments = tree_map_only(torch.Tensor, lambda tensor: tensor.data, arguments)
        watched = []
        for storage in storages_in(written):
            if not (in_place and undo.wants_parts(storage)):
                undo.save_whole(storage)
            elif not target.options.no_compute:
                watched.append((storage, _words_of(storage).clone()))
        try:
            run(arguments)
        finally:
            for storage, before in watched:
                _keep_changes(undo, storage, before)
    graphs.repeat_at_replay(lambda: run(arguments))
