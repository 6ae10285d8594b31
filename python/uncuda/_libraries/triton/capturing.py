"""Interpreted kernels in the CUDA graphs that uncuda records."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only

from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._tables.backends import Backend
from uncuda._torch.cuda import graphs
from uncuda._torch.cuda.graph_undo import Undo

from .arguments import storages_in


def _bytes_of(storage: Any) -> Any:
    return np.frombuffer((ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr()), "u1")


def _put(storage: Any, places: Any, values: Any) -> None:
    _bytes_of(storage)[places] = values


def _save_stores(builder: Any, storages: list[Any], undo: Undo, journal: Journal) -> None:
    """Nothing says which arguments a kernel writes, or where, so each store is watched."""

    def watch(name: str, pointers_at: int, mask_at: int | None) -> None:
        original = getattr(builder, name)

        def store(self: Any, *args: Any, **kwargs: Any) -> Any:
            addresses, width = args[pointers_at].data, args[pointers_at + 1].data.itemsize
            live = np.broadcast_to(mask_at is None or args[mask_at].data, addresses.shape)
            for storage in storages:
                starts = addresses[live.astype(bool)].astype(np.int64) - storage.data_ptr()
                starts = starts[(starts >= 0) & (starts + width <= storage.nbytes())]
                if starts.size and undo.wants_parts(storage):
                    places = starts[:, None] + np.arange(width)
                    restore = functools.partial(_put, storage, places, _bytes_of(storage)[places])
                    undo.add(storage, places.nbytes, restore)
                elif starts.size:
                    undo.save_whole(storage)
            return original(self, *args, **kwargs)

        journal.set(builder, name, store)

    watch("create_masked_store", 0, 2)
    watch("create_atomic_rmw", 1, 3)
    watch("create_atomic_cas", 0, None)


def launch(target: Target, run: Callable[..., Any], args: Any, kwargs: Any) -> None:
    """Run a kernel during a capture, and again at each replay."""
    if not graphs.is_capturing():
        raise target.unsupported(
            "A Triton kernel in a CUDA graph",
            "A replay would skip the interpreted kernel; launch it outside the graph.",
        )
    if (recorder := graphs.current_recorder()) is None:
        run(*args, **kwargs)
        return
    undo = recorder.undo

    def refuse_address(*arguments: Any) -> None:
        raise target.unsupported(
            "A Triton kernel that reads a table of addresses, in a CUDA graph",
            "What it writes during the capture could not be undone; launch it outside the graph.",
        )

    with _disable_current_modes():
        # Aliases, because the program may point its own tensors elsewhere before a replay.
        args, kwargs = tree_map_only(torch.Tensor, lambda tensor: tensor.data, (args, kwargs))
        builder, journal = sys.modules["triton.runtime.interpreter"].InterpreterBuilder, Journal()
        journal.set(builder, "create_int_to_ptr", refuse_address)
        try:
            # Elsewhere the interpreter works on copies, at other addresses.
            in_place = target.is_host or target.record.backend is Backend.SIM
            watched = []
            for storage in storages_in((args, kwargs)):
                if in_place and undo.wants_parts(storage):
                    watched.append(storage)
                else:
                    undo.save_whole(storage)
            _save_stores(builder, watched, undo, journal)
            run(*args, **kwargs)
        finally:
            journal.undo()
    graphs.repeat_at_replay(lambda: run(*args, **kwargs))
