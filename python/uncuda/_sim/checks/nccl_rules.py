"""What torch's ProcessGroupNCCL.cpp refuses, and NCCL itself."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakSet

import torch
import torch.distributed as dist

from uncuda import _core
from uncuda._base.journal import Journal
from uncuda._torch.collectives.operators import kind_of
from uncuda._torch.collectives.transport import Peers, tensors_in
from uncuda._torch.redirect import routes

Function = Callable[..., Any]

_MISSING_TYPES = ("int16", "uint16", "uint32", "uint64")
# They flatten a list of tensors first, so only a single one must be dense.
_LISTS_COPIED = ("allgather_", "reduce_scatter_")
_BETWEEN_TWO = ("send", "recv_", "recv_any_source_")


def _backends(group: Any) -> str:
    """As the program would be told them."""
    try:
        with routes.seeing_cuda():
            return str(dist.get_backend_config(group))
    except ValueError:
        # torch does not list a group that is still being made.
        return ""


def _check_tensors(name: str, operands: Any) -> None:
    is_flattened = name in _LISTS_COPIED
    for operand in operands:
        for tensor in tensors_in(operand):
            if tensor.is_sparse:
                raise ValueError("Tensors must be CUDA and dense")
            is_copied = is_flattened and isinstance(operand[0], list)
            if not (is_copied or _is_dense(tensor) or name in _BETWEEN_TWO):
                raise ValueError("Tensors must be contiguous")
            if "reduce" in name and str(tensor.dtype).removeprefix("torch.") in _MISSING_TYPES:
                raise TypeError(
                    "Input tensor data type is not supported for NCCL process group: "
                    f"{tensor.dtype}"
                )


def _is_dense(tensor: Any) -> bool:
    """Releases differ in which of the dense layouts they take, so all are let through."""
    return bool(torch.ops.aten.is_non_overlapping_and_dense(tensor))


class NcclRules:
    def __init__(self, is_alone: bool) -> None:
        """A run without computing may have no peers to ask."""
        self._is_alone = is_alone
        self._connected: WeakSet[Any] = WeakSet()

    def _connect(self, group: Any, device: Any) -> None:
        """NCCL compares the ranks' cards at a group's first collective."""
        if group in self._connected:
            return
        card = f"{socket.gethostname()} {torch.cuda.get_device_properties(device).uuid}"
        own = torch.tensor(list(card.encode().ljust(320)), dtype=torch.uint8, device="cpu")
        cards = own.new_empty(group.size(), len(own))
        Peers(group._get_backend(device)).gather_rows(cards, own)
        ranks: dict[bytes, int] = {}
        for rank, row in enumerate(cards.tolist()):
            if (first := ranks.setdefault(bytes(row), rank)) != rank:
                raise dist.DistBackendError(
                    f"NCCL error: invalid usage\nDuplicate GPU detected : rank {first} and rank "
                    f"{rank} both on one CUDA device. Call torch.cuda.set_device(local_rank), "
                    "and give each rank a GPU with --gpus N."
                )
        self._connected.add(group)

    @contextlib.contextmanager
    def watch(self, name: str, group: Any, operands: Any, rest: Any) -> Iterator[None]:
        backends, tensors = _backends(group), tensors_in(operands)
        if "nccl" in backends and name != "barrier" and tensors:
            if _core.cuda_index_of(tensors[0].device) is not None:
                _check_tensors(name, operands)
                kind = kind_of(rest[0]).name if "reduce" in name else ""
                if kind in ("BAND", "BOR", "BXOR"):
                    raise ValueError(f"Cannot use ReduceOp.{kind} with NCCL")
                if kind == "AVG" and tensors[0].dtype == torch.bool:
                    raise TypeError("Cannot use ReduceOp.AVG with boolean inputs")
                if name not in _BETWEEN_TWO and not self._is_alone:
                    self._connect(group, tensors[0].device)
            elif tensors[0].is_cpu and "cpu:" not in backends:
                raise RuntimeError("No backend type associated with device type cpu")
        yield


def _on_the_device(as_text: bool) -> Callable[[Function], Function]:
    def make(original: Function) -> Function:
        def device_for(group: Any = None) -> Any:
            if _backends(group or dist.group.WORLD) != "cuda:nccl":
                return original(group)
            return torch.device("cuda").type if as_text else torch.device("cuda")

        return device_for

    return make


def send_objects_by_the_device(journal: Journal) -> None:
    """As torch does for a group that has only NCCL. The gloo behind ours takes host tensors too."""
    c10d = dist.distributed_c10d
    for name, as_text in (("_get_object_coll_device", True), ("_get_pg_default_device", False)):
        if hasattr(c10d, name):
            routes.wrap(journal, c10d, name, None, _on_the_device(as_text))
