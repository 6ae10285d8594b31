"""Moves the contents of device tensors through a gloo group.

Gloo is handed nothing but flat host tensors. Given others it refuses types and shapes that NCCL
takes, and reduces the wrong elements of a strided view.
"""

from __future__ import annotations

import abc
import contextlib
import functools
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ClassVar

import torch
import torch.distributed as dist

# Keeps the messages of collectives apart from the program's own.
_COLLECTIVE_TAG = 0x756E6375
_LARGEST_BUFFERED_SEND = 1 << 20
_MOST_BUFFERED_SENDS = 256


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value]


def _host(tensor: Any) -> Any:
    """The tensor's own memory where the host can reach it, otherwise a copy."""
    if tensor.is_sparse or tensor.device.type != "sim":
        return tensor.cpu()
    return torch.ops._uncuda.host_view(tensor)


def flat(tensor: Any) -> Any:
    return _host(tensor).contiguous().view(-1)


def _bytes(host: Any) -> Any:
    # A single element may have any stride, which a change of type refuses.
    return host.as_strided(host.shape, (1,)).view(torch.uint8)


@contextlib.contextmanager
def written(tensor: Any) -> Iterator[Any]:
    """A flat host tensor whose contents end up in `tensor`."""
    host = flat(tensor)
    yield host
    if host.data_ptr() != tensor.data_ptr():
        tensor.copy_(host.view(tensor.shape))


def options_for_one() -> Any:
    """For a gloo without peers. It does its work in order, on one thread."""
    options = dist.ProcessGroupGloo._Options()
    options._devices = [dist.ProcessGroupGloo.create_device(hostname="127.0.0.1")]
    options._threads = 1
    return options


def _store_of_one() -> Any:
    """torch for Windows has no store in memory. One in a file removes that as it ends."""
    if hasattr(dist, "HashStore"):
        return dist.HashStore()
    descriptor, path = tempfile.mkstemp(prefix="uncuda-store-")
    os.close(descriptor)
    return dist.FileStore(path, 1)


@functools.cache
def _group_of_one(process: int) -> Any:
    store, gloo = _store_of_one(), dist.ProcessGroup.BackendType.GLOO
    # Before torch 2.6, a group must have options.
    options = [dist.ProcessGroup.Options("gloo")] if hasattr(dist.ProcessGroup, "Options") else []
    group = dist.ProcessGroup(store, 0, 1, *options)
    backend = dist.ProcessGroupGloo(store, 0, 1, options_for_one())
    group._register_backend(torch.device("cpu"), gloo, backend)
    return group


def group_of_one() -> Any:
    return _group_of_one(os.getpid())


def finished(results: Sequence[Any]) -> Any:
    """A completed `Work` whose future holds `results`.

    Python cannot make one with all of its methods, so gloo does, for placeholders.
    """
    placeholders = [torch.empty(0, device="cpu") for _ in results or [None]]
    gloo = group_of_one()._get_backend(torch.device("cpu"))
    work = gloo.broadcast(placeholders)
    # Until gloo's thread moves on it holds the work, and would free the results at a random time.
    gloo.broadcast([torch.empty(0, device="cpu")]).wait()
    for placeholder, result in zip(placeholders, results, strict=False):
        if not result.is_sparse:
            placeholder.data = result
    return work.boxed()


class Pollable:
    """Wraps the work of a send or receive, which in gloo completes only inside `wait()`."""

    def __init__(self, work: Any) -> None:
        self._work = work
        self._outcome: Future[bool] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_work"], name)

    def _settle(self, outcome: Future[bool], *args: Any, **kwargs: Any) -> None:
        try:
            outcome.set_result(self._work.wait(*args, **kwargs))
        except Exception as error:
            outcome.set_exception(error)

    def is_completed(self) -> bool:
        if self._outcome is None:
            self._outcome = Future()
            threading.Thread(target=self._settle, args=(self._outcome,), daemon=True).start()
        return self._outcome.done()

    def wait(self, *args: Any, **kwargs: Any) -> bool:
        if self._outcome is None:
            self._outcome = Future()
            self._settle(self._outcome, *args, **kwargs)
        return self._outcome.result()


class _Outbox:
    """NCCL delivers a send that nobody waits for; gloo cancels it with its handle."""

    def __init__(self) -> None:
        self._waiter = ThreadPoolExecutor(1, "uncuda-send")
        self._pending: list[Future[Any]] = []

    def has_room(self) -> bool:
        while self._pending and self._pending[0].done():
            self._pending.pop(0).result()
        return len(self._pending) < _MOST_BUFFERED_SENDS

    def keep(self, work: Any) -> None:
        self._pending.append(self._waiter.submit(work.wait))

    def flush(self) -> None:
        while self._pending:
            self._pending.pop(0).result()


@functools.cache
def _outbox(process: int) -> _Outbox:
    return _Outbox()


def flush_sends() -> None:
    _outbox(os.getpid()).flush()


class _Arrival(dist.Work):
    """A receive into the host's memory, which waiting copies to the device."""

    #: torch holds only the C++ part of a work.
    _awaited: ClassVar[set[_Arrival]] = set()

    def __init__(self, work: Any, host: Any, tensor: Any) -> None:
        super().__init__()
        self._work, self._host, self._tensor = Pollable(work), host, tensor
        self._awaited.add(self)

    def _source_rank(self) -> int:
        return int(self._work._source_rank())

    def is_completed(self) -> bool:
        return self._work.is_completed() and self.wait()

    def wait(self, *args: Any, **kwargs: Any) -> bool:
        arrived = self._work.wait(*args, **kwargs)
        if self in self._awaited:
            self._awaited.remove(self)
            self._tensor.data.copy_(self._host.view(self._tensor.shape))
        return arrived


class HostReduction(abc.ABC):
    """NCCL's reductions of a flat host tensor, in place and on every rank."""

    rank: int
    size: int

    @abc.abstractmethod
    def _combine(self, host: Any, op: Any) -> None:
        """`op` is neither an average nor a scaled sum."""

    def reduce(self, host: Any, op: Any) -> None:
        kinds = dist.ReduceOp.RedOpType
        if op == kinds.PREMUL_SUM:
            raise NotImplementedError(
                "ReduceOp.PREMUL_SUM works in torch.distributed's functions on an NCCL group; "
                "here, scale the tensor, then use ReduceOp.SUM"
            )
        if host.dtype == torch.bool and op in (kinds.SUM, kinds.AVG):
            op = kinds.MAX
        # Dividing first keeps an average of large half-precision values finite.
        if op == kinds.AVG and host.is_floating_point():
            host /= self.size
        self._combine(host, kinds.SUM if op == kinds.AVG else op)
        if op == kinds.AVG and not host.is_floating_point():
            host.div_(self.size, rounding_mode="trunc")

    def reduce_rows(self, rows: Sequence[Any], op: Any) -> Any:
        """This rank's row of the result, flat and on the host."""
        parts = list(map(flat, rows))
        joined = torch.cat(parts)
        self.reduce(joined, op)
        return joined.split(list(map(len, parts)))[self.rank]


class Peers(HostReduction):
    """The ranks of one group. All but `send` and `receive` return when the data has arrived."""

    def __init__(self, gloo: Any) -> None:
        self.gloo, self.rank, self.size = gloo, gloo.rank(), gloo.size()

    def _combine(self, host: Any, op: Any) -> None:
        options = dist.AllreduceOptions()
        options.reduceOp = op
        self.gloo.allreduce([host], options).wait()

    def broadcast(self, tensor: Any, root: int) -> None:
        options = dist.BroadcastOptions()
        options.rootRank = root
        with written(tensor) as host:
            self.gloo.broadcast([_bytes(host)], options).wait()

    def exchange(self, outgoing: Mapping[int, Any], incoming: Mapping[int, Any]) -> None:
        """Send and receive tensors of any sizes, by rank."""
        with contextlib.ExitStack() as stack:
            sent = {peer: _bytes(flat(tensor)) for peer, tensor in outgoing.items()}
            filled = {p: _bytes(stack.enter_context(written(t))) for p, t in incoming.items()}
            if self.rank in sent:
                filled.pop(self.rank).copy_(sent.pop(self.rank))
            transfers = [
                transfer([data], peer, _COLLECTIVE_TAG)
                for transfer, messages in ((self.gloo.recv, filled), (self.gloo.send, sent))
                for peer, data in messages.items()
                if data.numel()
            ]
            for work in transfers:
                work.wait()

    def gather_rows(self, rows: Any, tensor: Any) -> None:
        self.exchange(dict.fromkeys(range(self.size), flat(tensor)), dict(enumerate(rows)))

    def send(self, tensor: Any, peer: int, tag: int) -> Any:
        data, outbox = _bytes(flat(tensor)), _outbox(os.getpid())
        if data.numel() > _LARGEST_BUFFERED_SEND or not outbox.has_room():
            return self.gloo.send([data], peer, tag).boxed()
        outbox.keep(self.gloo.send([data.clone()], peer, tag))
        return finished([tensor])

    def receive(self, tensor: Any, peer: int | None, tag: int) -> Any:
        host = flat(tensor)
        data = [_bytes(host)]
        work = (
            self.gloo.recv_anysource(data, tag) if peer is None else self.gloo.recv(data, peer, tag)
        )
        is_in_place = host.data_ptr() == tensor.data_ptr()
        return (work if is_in_place else _Arrival(work, host, tensor)).boxed()
