"""Collectives in a run without computing: small ones happen, and large ones move nothing."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch.utils._pytree import tree_map

from uncuda._base import notes

from .. import values
from . import leaving
from .transport import HostReduction, Peers, finished, flat, tensors_in

_KINDS = dist.ReduceOp.RedOpType


class Copies(HostReduction):
    """Peers that hold what this rank holds. What only they could know stays as it is."""

    def __init__(self, group: Any) -> None:
        self.rank, self.size = group.rank(), group.size()

    def _combine(self, host: Any, op: Any) -> None:
        if op == _KINDS.SUM:
            host.mul_(self.size)
        elif op == _KINDS.PRODUCT and host.dtype != torch.bool:
            host.pow_(self.size)
        elif op == _KINDS.BXOR and self.size % 2 == 0:
            host.zero_()

    def broadcast(self, tensor: Any, root: int) -> None:
        if root != self.rank and not tensor.is_floating_point():
            text = "No peer sent the integers of a broadcast, so the rank kept its own."
            notes.note("caveat", text=text)

    def exchange(self, outgoing: Mapping[int, Any], incoming: Mapping[int, Any]) -> None:
        """Each peer sends what this rank sends to itself, repeated or cut to fit."""
        sent = flat(outgoing[self.rank]) if self.rank in outgoing else torch.empty(0, device="cpu")
        for tensor in incoming.values():
            if not (count := tensor.numel()) or not sent.numel():
                tensor.zero_()
            else:
                fitted = sent if count == len(sent) else sent.repeat(-(-count // len(sent)))[:count]
                tensor.copy_(fitted.view(tensor.shape))

    def gather_rows(self, rows: Any, tensor: Any) -> None:
        rows.copy_(flat(tensor).clone())

    def reduce_rows(self, rows: Sequence[Any], op: Any) -> Any:
        own = flat(rows[self.rank]).clone()
        self.reduce(own, op)
        return own


def _dense(tensor: Any) -> Any:
    return tensor._values() if tensor.is_sparse else tensor


def _is_large(tensors: Sequence[Any]) -> bool:
    """Bytes on the host are pickled objects, which the program cannot do without."""
    if not tensors or (tensors[0].dtype is torch.uint8 and tensors[0].device.type == "cpu"):
        return False
    return not values.is_small(sum(_dense(t).numel() for t in tensors), tensors[0].dtype)


def _known_copy(tensor: Any) -> Any:
    """A host tensor that has the made-up values in its memory, where gloo looks for them."""
    source = torch.ops._uncuda.with_values(flat(tensor))
    copy = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
    ctypes.memmove(copy.data_ptr(), source.data_ptr(), copy.nbytes)
    return copy


def _sides(name: str, rank: int, operands: Any, rest: Any) -> tuple[list[Any], list[Any]]:
    """The tensors that this rank's part of a collective writes, and those that it reads."""
    first, last = tensors_in(operands[0]), tensors_in(operands[-1])
    if name == "broadcast_":
        return ([], last) if rank == rest[0] else (first, [])
    return [] if name == "reduce_" and rank != rest[1] else first, last


def _agree(peers: Peers, *flags: bool) -> Sequence[bool]:
    """Whether each is true on any rank. Ranks hold different sizes, and know different things."""
    shared = torch.tensor(flags, dtype=torch.uint8, device="cpu")
    peers.reduce(shared, _KINDS.MAX)
    return list(map(bool, shared.tolist()))


def _run_on_copies(run: Callable[..., Any], operands: Any, outputs: Sequence[Any]) -> None:
    copies = {
        id(tensor): _known_copy(tensor)
        for tensor in tensors_in(operands)
        if not tensor.is_sparse and values.is_unknown(tensor)
    }
    run(tree_map(lambda tensor: copies.get(id(tensor), tensor), operands) if copies else operands)
    for tensor in outputs:
        if id(tensor) in copies:
            tensor.copy_(copies[id(tensor)])


def _collective(name: str, run: Callable[..., Any], peers: Any, operands: Any, rest: Any) -> Any:
    outputs, inputs = _sides(name, peers.rank, operands, rest)
    is_large = _is_large(outputs) or _is_large(inputs)
    is_made_up = any(values.is_unknown(_dense(tensor)) for tensor in inputs)
    if isinstance(peers, Copies):
        # Other ranks would have other weights and gradients. A single number is a count or a loss.
        own = (inputs or outputs)[0]
        is_made_up = peers.size > 1 and own.is_floating_point() and own.numel() > 1
        if not is_large:
            run(peers, *operands, *rest)
    else:
        is_large, is_made_up = _agree(peers, is_large, is_made_up)
        if not is_large:
            _run_on_copies(lambda given: run(peers, *given, *rest), operands, outputs)
    for tensor in map(_dense, outputs):
        if is_large:
            values.forget(tensor)
        elif is_made_up and not values.is_unknown(tensor):
            values.distrust(tensor)
    return operands[0]


def _message(name: str, run: Callable[..., Any], peers: Any, operands: Any, rest: Any) -> Any:
    tensor, is_alone = operands[0][0], isinstance(peers, Copies)
    if name != "send" and tensor.is_floating_point():
        # A later stage of a pipeline begins its step here, and the stage before may have ended.
        is_alone = is_alone or leaving.is_agreed()
    if is_alone or _is_large([tensor]):
        if name != "send":
            values.forget(tensor)
        if is_alone:
            return finished([tensor])
        # One byte in its place keeps the ranks in order, and tells the receiver who sent it.
        tensor = torch.zeros(1, dtype=torch.uint8, device="cpu")
    elif name == "send":
        tensor = _known_copy(tensor) if values.is_unknown(tensor) else tensor
    elif tensor.is_floating_point() or values.is_unknown(tensor):
        values.distrust(tensor)
    return run(peers, [tensor], *rest)


def _barrier(name: str, run: Callable[..., Any], peers: Any, operands: Any, rest: Any) -> Any:
    if isinstance(peers, Copies):
        return finished([])
    work = run(peers, *operands, *rest)
    is_async = len(rest) < 2 or rest[1]
    if not is_async:
        dist.Work.unbox(work).wait()
    return work


_MESSAGES = ("send", "recv_", "recv_any_source_")


def perform(name: str, run: Callable[..., Any], group: Any, gloo: Any, *call: Any) -> Any:
    """`run` is the operator as it is computed, and `call` its arguments around the group."""
    size = _barrier if name == "barrier" else _message if name in _MESSAGES else _collective
    if gloo.size() > 1 and not leaving.is_alone():
        try:
            return size(name, run, Peers(gloo), *call)
        except RuntimeError:
            if not leaving.go_on_alone():
                raise
    return size(name, run, Copies(group), *call)
