"""Tells a report what each block of GPU memory is for.

A block first gets the role of the function that asks for it. A census of the program's modules and
optimizers then corrects that, also in the record of the peak. Nothing of the program's is patched,
hooked or kept alive.
"""

from __future__ import annotations

import contextlib
import ctypes
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from uncuda import _core
from uncuda._base import log
from uncuda._build.library import Library
from uncuda._core import Role
from uncuda._torch.redirect import routes

_FUNCTIONS = {
    Role.ACTIVATIONS: (
        "torch.nn.modules.module:_call_impl",
        "torch.autograd.graph:_engine_run_backward",
        "torch.distributed.fsdp.*:_cast_fp_tensor",
        "torch.distributed.utils:_cast_forward_inputs",
    ),
    Role.OTHER: (
        "torch.optim.optimizer:wrapper",
        "torch.distributed.utils:_to_kwargs",
        "torch.nn.parallel.distributed:_sync_module_buffers",
    ),
    Role.OPTIMIZER_STATE: (
        "torch.optim.*:_init_group",
        "torch.optim.optimizer:load_state_dict",
        "deepspeed.runtime.zero.stage3:_create_fp32_partitions",
    ),
    # Sharded training makes and frees whole weights and gradients within a pass.
    Role.GRADIENTS: (
        "torch.nn.parallel.distributed:_ddp_init_helper",
        "torch.nn.parallel.distributed:_pre_forward",
        "torch.distributed.fsdp.*:foreach_reduce",
        "torch.distributed.fsdp.*:_post_backward_hook",
        "torch.distributed.fsdp.*:*_grad_if_needed",
        "torch.distributed.fsdp.*:prepare_gradient_for_*",
        "deepspeed.runtime.zero.stage*:*grad*",
        "deepspeed.runtime.zero.stage*:setup_buckets",
        "deepspeed.runtime.zero.stage3:_setup_for_real_optimizer",
        "deepspeed.runtime.engine:allreduce_gradients",
    ),
    Role.WEIGHTS: (
        "torch.nn.modules.module:_apply",
        "torch.nn.parallel.replicate:replicate",
        "torch.distributed.fsdp.*:*unshard*",
        "torch.distributed.fsdp.*:*all_gather*",
        "torch.distributed.fsdp.*:_init_*param*",
        "deepspeed.runtime.zero.partition_parameters:*all*gather*",
        "deepspeed.runtime.zero.partition_parameters:_partition_param",
        "accelerate.utils.modeling:set_module_tensor_to_device",
        "*:from_pretrained",
    ),
}
#: In the form that `_core.start_recording` takes.
BY_FUNCTION = [(pattern, role) for role, patterns in _FUNCTIONS.items() for pattern in patterns]

# A search of all objects takes tens of milliseconds, so it waits for this share to be unexplained.
_WORTH_A_SEARCH = 1 / 200
_DEEPEST_ATTRIBUTE = 3
_Found = Iterator[tuple[Tensor, Role]]


def _tensors_in(value: Any, role: Role, depth: int = _DEEPEST_ATTRIBUTE) -> _Found:
    """Shards, scales and a quantizer's state hang on a tensor as its attributes."""
    named: list[tuple[Any, Any]] = []
    if isinstance(value, Tensor):
        yield value, role
        named = list(vars(value).items())
        if hasattr(value, "__tensor_flatten__"):
            named += [(name, getattr(value, name)) for name in value.__tensor_flatten__()[0]]
        # Its other attributes may lead anywhere, such as to the optimizer or a mesh of devices.
        named = [(k, v) for k, v in named if isinstance(v, Tensor) or k.endswith("state")]
    elif isinstance(value, list | tuple):
        named = list(enumerate(value))
    elif value is not None:
        named = list((value if isinstance(value, dict) else getattr(value, "__dict__", {})).items())
    for name, part in named if depth else ():
        is_gradient = role is Role.WEIGHTS and "grad" in str(name)
        yield from _tensors_in(part, Role.GRADIENTS if is_gradient else role, depth - 1)


def _with_gradient(tensor: Tensor, role: Role) -> _Found:
    yield from _tensors_in(tensor, role)
    if tensor.is_leaf:
        yield from _tensors_in(tensor.grad, Role.GRADIENTS)


def _held_by_module(module: nn.Module) -> _Found:
    for kind in ("_parameters", "_buffers"):
        for tensor in list(vars(module).get(kind, {}).values()):
            if isinstance(tensor, Tensor):
                yield from _with_gradient(tensor, Role.WEIGHTS)


def _held_by_optimizer(optimizer: Optimizer, has_model: bool) -> _Found:
    for group in list(vars(optimizer).get("param_groups", ())):
        for tensor in list(group["params"]):
            # What it updates in place of a model's parameters is their master copy.
            is_master = has_model and not isinstance(tensor, nn.Parameter)
            yield from _with_gradient(tensor, Role.OPTIMIZER_STATE if is_master else Role.WEIGHTS)
    yield from _tensors_in(vars(optimizer).get("state"), Role.OPTIMIZER_STATE, 4)


@contextlib.contextmanager
def _unnoticed() -> Iterator[None]:
    """A census runs between the program's own lines, and must not disturb them."""
    try:
        with torch._C.DisableTorchFunction():
            yield
    except Exception as error:
        log.warn_once(f"the report's split of the peak may be wrong: {error!r}")


class Census:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._holders: list[weakref.ref[Any]] = []
        self._updaters: weakref.WeakSet[Optimizer] = weakref.WeakSet()
        self._left_unexplained = 0

    def _relabel(self, found: _Found) -> None:
        """The later role wins: a compiled graph holds an optimizer's state as its buffers."""
        tensors: defaultdict[Role, list[Tensor]] = defaultdict(list)
        for tensor, role in found:
            tensors[role].append(tensor)
        for role in (Role.WEIGHTS, Role.GRADIENTS, Role.OPTIMIZER_STATE):
            addresses = [tensor._cdata for tensor in tensors[role]]
            array = (ctypes.c_void_p * len(addresses))(*addresses)
            self._library.call("relabel", array, len(addresses), role.value)

    def _living(self) -> Iterator[Any]:
        return (holder for reference in self._holders if (holder := reference()) is not None)

    def _has_model(self) -> bool:
        return any(vars(holder).get("_parameters") for holder in self._living())

    def _held(self, loose: Iterable[Tensor] = ()) -> _Found:
        has_model = self._has_model()
        for holder in self._living():
            if isinstance(holder, Optimizer):
                yield from _held_by_optimizer(holder, has_model)
            else:
                yield from _held_by_module(holder)
        for parameter in loose:
            yield from _with_gradient(parameter, Role.WEIGHTS)

    def _search(self) -> None:
        found = _core.instances_of((nn.Module, Optimizer, nn.Parameter))
        # torch refuses to swap a tensor that has a weak reference.
        self._holders = [weakref.ref(one) for one in found if not isinstance(one, Tensor)]
        self._relabel(self._held(one for one in found if isinstance(one, Tensor)))
        self._left_unexplained = _core.unexplained_bytes()[0]

    def take(self, search: bool = False) -> None:
        """Without `search`, new modules and optimizers are sought only if they could matter."""
        with _unnoticed():
            if not search:
                self._relabel(self._held())
                unexplained, held = _core.unexplained_bytes()
                self._left_unexplained = min(self._left_unexplained, unexplained)
                news = unexplained - self._left_unexplained
                search = news > max(held * _WORTH_A_SEARCH, self._left_unexplained / 8)
            if search:
                self._search()

    def after_update(self, optimizer: Optimizer) -> None:
        """An optimizer's first update makes its state."""
        if optimizer not in self._updaters:
            self._updaters.add(optimizer)
            with _unnoticed():
                self._relabel(_held_by_optimizer(optimizer, self._has_model()))

    def after_step(self, number: int) -> None:
        if _core.end_step() or number == 1:
            self.take(search=number == 1)


routes.trampoline_codes.append(Census.take.__code__)
