"""torch's `c10d` operators, with NCCL's behaviour, over gloo.

Every collective of torch, from Python or C++, goes through these operators. Each function here
takes the group's `Peers`, then the operator's leading arguments without the group.
"""

from __future__ import annotations

import contextlib
import datetime
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist

from ..operators import dispatcher
from . import hccl
from .transport import Peers, finished, flat, group_of_one, tensors_in, written

Tensors = Sequence[Any]
Serves = Callable[[Any], bool]
Perform = Callable[..., Any]

#: Each is entered around every operator, with its name, group, operands and later arguments.
watchers: list[Callable[[str, Any, Any, Any], contextlib.AbstractContextManager[None]]] = []


def kind_of(op: Any) -> Any:
    kinds = dist.ReduceOp.RedOpType
    if hasattr(op, "op"):
        return kinds(op.op())
    # Older releases of torch hide it, so see what it makes of two numbers.
    pair = [torch.tensor([value], device="cpu") for value in (6, 3)]
    host = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
    try:
        arguments = (pair, group_of_one().boxed(), op, None, False)
        dist.Work.unbox(torch.ops.c10d.allreduce_.default.redispatch(host, *arguments)[1]).wait()
    except RuntimeError as error:
        return kinds.PREMUL_SUM if "PREMUL" in str(error) else kinds.AVG
    names = {9: "SUM", 18: "PRODUCT", 3: "MIN", 6: "MAX", 2: "BAND", 7: "BOR", 5: "BXOR"}
    return getattr(kinds, names[int(pair[0])])


def _check_count(peers: Peers, tensors: Tensors) -> None:
    if len(tensors) != peers.size:
        raise ValueError(f"expected a tensor for each of {peers.size} ranks, not {len(tensors)}")


def _by_rank(peers: Peers, tensors: Tensors) -> dict[int, Any]:
    _check_count(peers, tensors)
    return dict(enumerate(tensors))


def _to_all(peers: Peers, tensor: Any) -> dict[int, Any]:
    return dict.fromkeys(range(peers.size), flat(tensor))


def _shares(peers: Peers, whole: Any, part: Any) -> Any:
    if whole.dtype != part.dtype or whole.numel() != part.numel() * peers.size:
        raise ValueError(
            f"expected {peers.size} ranks x {part.numel()} elements of {part.dtype}, "
            f"not {whole.numel()} of {whole.dtype}"
        )
    return whole.view(peers.size, part.numel())


def _all_reduce(peers: Peers, tensors: Tensors, op: Any, *_: Any) -> Tensors:
    for tensor in tensors:
        if tensor.is_sparse:
            host = tensor.cpu()
            peers.reduce(host, kind_of(op))
            tensor.copy_(host)
            continue
        with written(tensor) as host:
            peers.reduce(host, kind_of(op))
    return tensors


def _reduce(peers: Peers, tensors: Tensors, op: Any, root: int, *_: Any) -> Tensors:
    if peers.rank == root:
        return _all_reduce(peers, tensors, op)
    _all_reduce(peers, [flat(tensor).clone() for tensor in tensors], op)
    return tensors


def _broadcast(peers: Peers, tensors: Tensors, root: int, *_: Any) -> Tensors:
    for tensor in tensors:
        peers.broadcast(tensor, root)
    return tensors


def _all_gather(peers: Peers, outputs: Sequence[Tensors], inputs: Tensors, *_: Any) -> Any:
    for gathered, tensor in zip(outputs, inputs, strict=True):
        peers.exchange(_to_all(peers, tensor), _by_rank(peers, gathered))
    return outputs


def _all_gather_coalesced(peers: Peers, outputs: Sequence[Tensors], inputs: Any, *_: Any) -> Any:
    _all_gather(peers, list(zip(*outputs, strict=True)), inputs)
    return outputs


def _all_gather_single(peers: Peers, output: Any, tensor: Any, *_: Any) -> Any:
    with written(output) as host:
        peers.gather_rows(_shares(peers, host, tensor), tensor)
    return output


def _reduce_scatter(peers: Peers, outputs: Tensors, inputs: Any, op: Any, *_: Any) -> Tensors:
    for output, parts in zip(outputs, inputs, strict=True):
        _check_count(peers, parts)
        output.copy_(peers.reduce_rows(parts, kind_of(op)).view(output.shape))
    return outputs


def _reduce_scatter_single(peers: Peers, output: Any, tensor: Any, op: Any, *_: Any) -> Any:
    _reduce_scatter(peers, [output], [_shares(peers, flat(tensor), output)], op)
    return output


def _for_each(single: Callable[..., Any]) -> Callable[..., Tensors]:
    def coalesced(peers: Peers, outputs: Tensors, inputs: Tensors, *rest: Any) -> Tensors:
        return [single(peers, *pair, *rest) for pair in zip(outputs, inputs, strict=True)]

    return coalesced


def _gather(peers: Peers, outputs: Any, inputs: Tensors, root: int, *_: Any) -> Any:
    peers.exchange({root: inputs[0]}, _by_rank(peers, outputs[0]) if peers.rank == root else {})
    return outputs


def _scatter(peers: Peers, outputs: Tensors, inputs: Any, root: int, *_: Any) -> Tensors:
    peers.exchange(_by_rank(peers, inputs[0]) if peers.rank == root else {}, {root: outputs[0]})
    return outputs


def _all_to_all(peers: Peers, outputs: Tensors, inputs: Tensors, *_: Any) -> Tensors:
    peers.exchange(_by_rank(peers, inputs), _by_rank(peers, outputs))
    return outputs


def _split_rows(peers: Peers, tensor: Any, rows: Sequence[int]) -> Tensors:
    if not rows and len(tensor) % peers.size:
        raise ValueError(f"{len(tensor)} rows do not divide equally among {peers.size} ranks")
    return tensor.split(list(rows) or [len(tensor) // peers.size] * peers.size)


def _all_to_all_single(
    peers: Peers, output: Any, tensor: Any, received: Any, sent: Any, *_: Any
) -> Any:
    is_in_place = tensor.data_ptr() == output.data_ptr()
    source = flat(tensor).clone().view(tensor.shape) if is_in_place else tensor
    _all_to_all(peers, _split_rows(peers, output, received), _split_rows(peers, source, sent))
    return output


def _barrier(peers: Peers, tensor: Any, device_ids: Any, _: Any = True, timeout: int = -1) -> Any:
    options = dist.BarrierOptions()
    if timeout >= 0:
        options.timeout = datetime.timedelta(milliseconds=timeout)
    return peers.gloo.barrier(options).boxed()


#: These have finished when they return, and give their results.
_COLLECTIVES: dict[str, Callable[..., Any]] = {
    "allreduce_": _all_reduce,
    "allreduce_coalesced_": _all_reduce,
    "reduce_": _reduce,
    "broadcast_": _broadcast,
    "allgather_": _all_gather,
    "allgather_coalesced_": _all_gather_coalesced,
    "_allgather_base_": _all_gather_single,
    "allgather_into_tensor_coalesced_": _for_each(_all_gather_single),
    "reduce_scatter_": _reduce_scatter,
    "_reduce_scatter_base_": _reduce_scatter_single,
    "reduce_scatter_tensor_coalesced_": _for_each(_reduce_scatter_single),
    "gather_": _gather,
    "scatter_": _scatter,
    "alltoall_": _all_to_all,
    "alltoall_base_": _all_to_all_single,
}
#: These give work that may still be running.
_STARTED: dict[str, Callable[..., Any]] = {
    "barrier": _barrier,
    "send": lambda peers, tensors, peer, tag: peers.send(tensors[0], peer, tag),
    "recv_": lambda peers, tensors, peer, tag: peers.receive(tensors[0], peer, tag),
    "recv_any_source_": lambda peers, tensors, tag: peers.receive(tensors[0], None, tag),
}


def _over_hccl(
    name: str, below: Callable[..., Any], operands: Any, boxed_group: Any, rest: Any
) -> Callable[[], Any] | None:
    """None if HCCL does as NCCL would."""
    tensors, kind = tensors_in(operands), kind_of(rest[0]) if "reduce" in name else None
    if kind is not None and hccl.refuses(name, tensors[0].dtype, kind):
        peers = hccl.GatheringPeers(dist.ProcessGroup.unbox(boxed_group), tensors[0].device)
        return lambda: _COLLECTIVES[name](peers, *operands, *rest)

    def through_copies() -> Any:
        outputs = hccl.through_copies(below, operands, boxed_group, rest, kind)
        if name != "reduce_" or rest[1] == dist.ProcessGroup.unbox(boxed_group).rank():
            for output, value in outputs:
                output.copy_(value)
        return operands[0]

    return None if hccl.takes_as_they_are(tensors, kind) else through_copies


def _kernel(name: str, device_type: str, serves: Serves | None, perform: Perform | None) -> Any:
    device_types = (device_type, "cpu") if perform else (device_type,)
    op = getattr(torch.ops.c10d, name).default
    at = [argument.name for argument in op._schema.arguments].index("process_group")
    returns_results = len(op._schema.returns) == 2

    def over_gloo(operands: Any, boxed_group: Any, rest: Any, device: Any) -> Any:
        group = dist.ProcessGroup.unbox(boxed_group)
        backend = group._get_backend(device)
        if backend.name() != "gloo" or not (serves and serves(group)):
            return None
        run = _STARTED.get(name) or _COLLECTIVES[name]
        if perform:
            return functools.partial(perform, name, run, group, backend, operands, rest)
        return functools.partial(run, Peers(backend), *operands, *rest)

    @torch._disable_dynamo
    def kernel(keys: Any, *args: Any) -> Any:
        if not watchers:
            return unwatched(keys, *args)
        group = dist.ProcessGroup.unbox(args[at])
        with contextlib.ExitStack() as entered:
            for watcher in watchers:
                entered.enter_context(watcher(name, group, args[:at], args[at + 1 :]))
            return unwatched(keys, *args)

    def unwatched(keys: Any, *args: Any) -> Any:
        below = functools.partial(op.redispatch, keys.remove(torch._C.DispatchKey.BackendSelect))
        call, tensors, run = (args[:at], args[at], args[at + 1 :]), tensors_in(args[:at]), None
        if tensors and (device := tensors[0].device).type in device_types:
            run = serves and over_gloo(*call, device)
            if not run and device_type == "npu" and name in _COLLECTIVES:
                run = _over_hccl(name, below, *call)
        if not run:
            return below(*args)
        # As on CUDA, a collective is invisible to autograd and its version counters.
        with torch._C._AutoDispatchBelowADInplaceOrView():
            results = run()
        if name in _STARTED:
            return results
        work = finished(tensors_in(results))
        return (results, work) if returns_results else work

    return kernel


def register(
    device_type: str, serves: Serves | None, perform: Perform | None = None
) -> Callable[[], None]:
    """Handles what HCCL refuses, and the device's tensors in gloo groups that `serves` accepts.

    If `perform` is given, it runs those collectives, and the host's. Returns the way to undo it.
    """
    names = (*_COLLECTIVES, *_STARTED) if serves else _COLLECTIVES
    # This key comes before the device's own, whose kernels thus stay for the other groups.
    kernels = [
        (name, "BackendSelect", _kernel(name, device_type, serves, perform)) for name in names
    ]
    return dispatcher.register("c10d", kernels, with_keyset=True)
