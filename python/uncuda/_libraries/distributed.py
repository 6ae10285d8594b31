"""Makes "nccl" mean the back end's own collectives in `torch.distributed`."""

from __future__ import annotations

import functools
import inspect
import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.job import Job
from uncuda._base.journal import Journal
from uncuda._base.notes import note
from uncuda._tables.backends import Backend
from uncuda._torch.redirect import routes

Function = Callable[..., Any]

_UTILITIES = "torch.distributed.collective_utils"
_RPC_OPTIONS = "torch.distributed.rpc.options"


class _NcclOptions:
    """Stands for NCCL's tuning options, which cannot change results and are not passed on."""

    def __init__(self, is_high_priority_stream: bool = False) -> None:
        self.is_high_priority_stream = is_high_priority_stream
        self.config = type("NCCLConfig", (), {})()


class _Groups:
    def __init__(self, target: Target, journal: Journal) -> None:
        self._target = target
        self._journal = journal
        self._own = target.record.collective_backend
        self._over_gloo = self._own == "gloo"
        #: For each group whose back end was translated, what the program asked for.
        self._asked: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        self._has_kernels = self._has_gloo = self._has_nccl_features = False

    def translate(self, backend: str) -> str:
        """Takes a name, or a list such as "cpu:gloo,cuda:nccl"."""
        backend = backend.lower()
        if ":" not in backend:
            is_default = backend == "undefined" and self._over_gloo
            return self._own if backend == "nccl" or is_default else backend
        pairs = dict(pair.partition(":")[::2] for pair in backend.split(","))
        if "cuda" not in pairs:
            return backend
        name = self.translate(pairs.pop("cuda"))
        if self._over_gloo and name == pairs.get("cpu", name) == "gloo":
            return name
        pairs[self._target.device_type] = name
        return ",".join(map(":".join, pairs.items()))

    def _serves(self, group: Any) -> bool:
        return not self._target.is_host or group in self._asked

    def prepare(self, backend: str, init_method: str | None = None) -> None:
        """Our kernels cost each call some time, so they come with the first group to need them."""
        from uncuda._torch.collectives import gloo, interface, operators, sizing

        if self._over_gloo and not Job.current() and (name := interface.choose(init_method)):
            self._journal.set_variable(interface.GLOO_VARIABLE, name)
        device_type = self._target.device_type
        on_device = backend == "gloo" or f"{device_type}:gloo" in backend
        if (self._over_gloo or on_device) and not self._has_gloo:
            self._has_gloo = self._has_kernels = True
            perform = sizing.perform if self._target.options.no_compute else None
            gloo.install(device_type, self._serves, self._journal, self._over_gloo, perform)
        if self._own == "hccl" and not self._has_kernels:
            self._has_kernels = True
            self._journal.on_undo(operators.register(device_type, None))

    def _note(self, group: Any, asked: str) -> None:
        self._asked[group] = "nccl" if asked == "undefined" else asked
        if not self._has_nccl_features:
            from uncuda._torch.collectives import nccl_features

            self._has_nccl_features = True
            nccl_features.install(self._asked.get, self._journal)

    def creating(self, original: Function) -> Function:
        """Wraps the functions that make the default group, and all later ones."""
        signature = inspect.signature(original)

        def create(*args: Any, **kwargs: Any) -> Any:
            given = signature.bind(*args, **kwargs).arguments
            inherited = self._asked.get(dist.group.WORLD) if dist.is_initialized() else None
            asked = given.get("backend") or inherited
            if asked is None and dist.is_initialized():
                return original(**given)
            asked = str(dist.Backend(asked or "undefined"))
            backend = self.translate(asked)
            if backend != asked:
                given["backend"] = backend
                given.pop("pg_options", None)
                given.pop("backend_options", None)
            if self._over_gloo:
                # It only asks NCCL to connect early.
                given.pop("device_id", None)
            self.prepare(backend, given.get("init_method"))
            is_world = "init_method" in signature.parameters
            if is_world and self._target.options.no_compute and not Job.current():
                from uncuda._torch.collectives import leaving

                leaving.join()
            result = original(**given)
            group = dist.group.WORLD if is_world else result
            if is_world:
                stands_in = Job.current() is not None
                note("rank", rank=group.rank(), ranks=group.size(), stands_in=stands_in)
            if backend != asked and isinstance(group, dist.ProcessGroup):
                self._note(group, asked)
            return result

        return create

    def naming_backend(self, original: Function) -> Function:
        def get_backend(group: Any = None) -> str:
            actual = original(group)
            is_own = actual == self._own and not self._over_gloo
            return self._asked.get(group or dist.group.WORLD, "nccl" if is_own else actual)

        return get_backend

    def naming_config(self, original: Function) -> Function:
        def get_backend_config(group: Any = None) -> str:
            actual, asked = original(group), self._asked.get(group or dist.group.WORLD)
            return "cuda:nccl" if asked == "nccl" else asked or actual

        return get_backend_config

    def checking_availability(self, original: Function) -> Function:
        return lambda backend: original(self.translate(backend))

    def naming_default(self, original: Function) -> Function:
        def get_default_backend_for_device(device: Any) -> str:
            on_device = _core.cuda_index_of(torch.device(device)) is not None
            return "nccl" if on_device and device != "cpu" else original(device)

        return get_default_backend_for_device


def _translate_meshes(target: Target, journal: Journal) -> None:
    def translating(original: Function) -> Function:
        def __init__(self: Any, device_type: str, *args: Any, **kwargs: Any) -> None:
            original(self, target.translate(device_type), *args, **kwargs)

        return __init__

    routes.wrap(journal, dist.device_mesh.DeviceMesh, "__init__", "DeviceMesh", translating)


def _teach_gloo(target: Target, journal: Journal) -> None:
    """On CUDA, gloo takes the GPU's tensors too."""
    backends, device_type = dist.Backend, target.device_type
    journal.set_item(backends.backend_capability, "gloo", ["cpu", device_type])
    # Groups that were made before activation.
    for group, (name, _) in dist.distributed_c10d._world.pg_map.items():
        if name == "gloo":
            gloo = group._get_backend(torch.device("cpu"))
            group._register_backend(torch.device(device_type), group.BackendType.GLOO, gloo)
    if target.record.collective_backend == "gloo":
        journal.set_item(backends.default_device_backend_map, device_type, "gloo")
        # DDP would warn that it has no timer for the device.
        journal.set(dist.Logger, "set_runtime_stats_and_log", routes.returning(None))


def _admit_generators(target: Target, journal: Journal) -> None:
    """The virtual GPU's generators have CUDA's state, which is all that the comparison needs."""
    utilities = sys.modules[_UTILITIES]
    if target.record.backend is Backend.SIM and hasattr(utilities, "_check_rng_sync_internal"):

        def admitting(original: Function) -> Function:
            def compare(generator: Any, group: Any) -> Any:
                on_device = generator.device.type == target.device_type
                return (utilities._check_philox_rng_sync if on_device else original)(
                    generator, group
                )

            return compare

        routes.wrap(journal, utilities, "_check_rng_sync_internal", None, admitting)


def _keep_rpc_on_the_host(target: Target, journal: Journal) -> None:
    """With a map for a device that it does not know, TensorPipe would abort the process."""

    def leaving_out(devices: Any) -> Any:
        if devices and not target.is_host:
            log.warn_once(
                "torch.distributed.rpc cannot send the virtual GPU's tensors, so its device maps "
                "are ignored. Send tensor.cpu(), or use --backend cpu."
            )
        return {} if isinstance(devices, dict) else []

    for name in ("_to_device_map", "_to_device_list"):
        routes.replace(journal, sys.modules[_RPC_OPTIONS], name, "", leaving_out)


def _offer_nccl_options(journal: Journal) -> None:
    nccl = type("ProcessGroupNCCL", (), {"Options": _NcclOptions})

    def __getattr__(name: str) -> Any:
        if name == nccl.__name__ and _core.caller_sees_cuda(1):
            return nccl
        raise AttributeError(f"module 'torch.distributed' has no attribute {name!r}")

    if "__getattr__" not in vars(dist):
        journal.set(dist, "__getattr__", __getattr__)


def install(target: Target, journal: Journal) -> None:
    if not dist.is_available():
        return
    groups, c10d = _Groups(target, journal), dist.distributed_c10d
    wrap = functools.partial(routes.wrap, journal, c10d)
    wrap("init_process_group", "distributed.init_process_group", groups.creating)
    wrap("_new_group_with_tag", "distributed.new_group", groups.creating)
    for name, make in (
        ("is_nccl_available", lambda _: routes.returning(True)),
        ("is_backend_available", groups.checking_availability),
        ("get_backend", groups.naming_backend),
        ("get_backend_config", groups.naming_config),
        ("get_default_backend_for_device", groups.naming_default),
    ):
        wrap(name, f"distributed.{name}", make, by_view=True, query=True)
    if not target.is_host:
        _teach_gloo(target, journal)
        for backend, _ in list(c10d._world.pg_map.values()):
            groups.prepare(backend)
    ddp = torch.nn.parallel.DistributedDataParallel
    # torch checks that bfloat16 hooks have CUDA and NCCL, neither of which they need.
    routes.wrap(journal, ddp, "_check_comm_hook", None, routes.seeing_cuda())
    journal.when_imported(_UTILITIES, lambda: _admit_generators(target, journal))
    if target.record.backend in (Backend.SIM, Backend.CPU):
        journal.when_imported(_RPC_OPTIONS, lambda: _keep_rpc_on_the_host(target, journal))
    _translate_meshes(target, journal)
    _offer_nccl_options(journal)
    if target.options.no_compute:
        from uncuda._torch.collectives import alone

        from . import launchers

        launchers.install(journal)
        if job := Job.current():
            alone.install(job, journal)
    if target.is_host:
        from uncuda._torch.collectives import host_wrappers

        host_wrappers.install(journal)
