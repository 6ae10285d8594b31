"""Process groups and stores without peers, for one process that stands for a rank of many."""

from __future__ import annotations

import datetime
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch.distributed as dist

from uncuda._base import log, notes
from uncuda._base.job import Job
from uncuda._base.journal import Journal

from ..redirect import routes
from .transport import options_for_one

Function = Callable[..., Any]

_CHECKPOINTS = "torch.distributed.checkpoint.utils"


def _gloo_of_one(original: Function) -> Function:
    """A group keeps its own rank and size, so its gloo can be one that waits for nobody."""

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, dist.HashStore(), 0, 1, options_for_one())

    return __init__


def _own_server(original: Function) -> Function:
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, "127.0.0.1", 0, 1, True, datetime.timedelta(minutes=5), False)

    return __init__


def _rendezvous(job: Job, url: str, rank: int, ranks: int | None, **_: Any) -> Iterator[Any]:
    yield dist.HashStore(), job.rank if rank < 0 else rank, max(ranks or 0, 0) or job.ranks


def _checking_size(job: Job, original: Function) -> Function:
    def init_process_group(*args: Any, **kwargs: Any) -> None:
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        if (ranks := given.get("world_size", -1)) not in (-1, job.ranks):
            log.say(
                f"error: the program makes a job of {ranks} rank(s), not {job.ranks}; "
                f"pass --ranks {ranks}, or tell the program of the other nodes"
            )
            raise SystemExit(2)
        original(*args, **kwargs)

    return init_process_group


def _unblock_stores(job: Job, journal: Journal) -> None:
    """Counters count for every rank, and a key that only a peer would set is not waited for."""
    add, get = dist.Store.add, dist.Store.get

    def get_at_once(self: Any, key: str) -> bytes:
        if not self.check([key]):
            raise dist.DistStoreError(f"under --ranks there is no other rank to set {key!r}")
        return get(self, key)

    journal.set(dist.Store, "add", lambda self, key, amount: add(self, key, amount * job.ranks))
    journal.set(dist.Store, "get", get_at_once)
    journal.set(dist.Store, "wait", routes.returning(None))


def _receiving_nothing(original: Function) -> Function:
    """Objects that only a peer has cannot be made up, so the program's placeholders stay."""

    def receive(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        group, source = given.get("group"), given.get("group_src")
        own = dist.get_rank() if source is None else dist.get_rank(group)
        source = given.get("src") or 0 if source is None else source
        if dist.get_rank(group) < 0 or (own == source and original.__name__ != "recv_object_list"):
            return original(*args, **kwargs)
        notes.warn(
            f"Under --ranks no peer sends objects, so {original.__name__} left rank "
            f"{dist.get_rank()} with what it had. If the program needs them, as the stages of a "
            "pipeline do, run it with real processes."
        )
        return None

    return receive


def _planning_alone(original: Function) -> Function:
    """Copies of one rank's shards would not add up to whole tensors, and the plan would fail."""

    def __init__(self: Any, group: Any, use_dist: bool, coordinator_rank: int) -> None:
        original(self, group, False, coordinator_rank)

    return __init__


def _plan_checkpoints_alone(journal: Journal) -> None:
    routes.wrap(journal, sys.modules[_CHECKPOINTS]._DistWrapper, "__init__", None, _planning_alone)


def install(job: Job, journal: Journal) -> None:
    for owner, make in ((dist.ProcessGroupGloo, _gloo_of_one), (dist.TCPStore, _own_server)):
        journal.set(owner, "__init__", make(owner.__init__))
    _unblock_stores(job, journal)
    rendezvous = sys.modules["torch.distributed.rendezvous"]
    routes.replace(
        journal, rendezvous, "_rendezvous_helper", "", functools.partial(_rendezvous, job)
    )
    checking = functools.partial(_checking_size, job)
    routes.wrap(journal, dist.distributed_c10d, "init_process_group", None, checking)
    for name in ("broadcast_object_list", "scatter_object_list", "recv_object_list"):
        routes.wrap(journal, dist.distributed_c10d, name, None, _receiving_nothing)
    journal.when_imported(_CHECKPOINTS, lambda: _plan_checkpoints_alone(journal))
