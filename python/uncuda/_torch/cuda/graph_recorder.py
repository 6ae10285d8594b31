"""Records the operators of a CUDA graph's capture.

A real capture computes nothing. Ours has to run the operators to learn their outputs, so it
puts back afterwards whatever they changed in tensors that existed before.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from uncuda._build import systems

from .graph_storages import Step, Storages, storage_of
from .graph_undo import Undo

# Batch norm updates these although its schema does not say so.
_QUIETLY_WRITTEN = ("running_mean", "running_var")


class _Step(NamedTuple):
    operator: Any
    args: Any
    kwargs: Any
    #: Where each result goes; None for one that the operator writes in place.
    outputs: list[Any]
    #: Some kernels return more in grad mode, and only inference mode may write its tensors.
    grad_mode: bool
    inference_mode: bool


def _tensors(tree: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _tags(operator: Any) -> Any:
    return getattr(operator, "tags", ())


def _written(operator: Any, args: Any, kwargs: dict[str, Any]) -> Iterator[Any]:
    if isinstance(operator, torch._ops.HigherOrderOperator):
        return
    for position, argument in enumerate(operator._schema.arguments):
        alias = argument.alias_info
        if (alias is not None and alias.is_write) or argument.name in _QUIETLY_WRITTEN:
            yield from _tensors(
                args[position] if position < len(args) else kwargs.get(argument.name)
            )


def launch_count() -> int:
    """Of extensions' own kernels, by this thread."""
    try:
        engine = ctypes.CDLL(str(systems.ENGINE), os.RTLD_NOLOAD)
        count = engine.uncuda_launch_count
    except (OSError, AttributeError):
        return 0
    count.restype = ctypes.c_uint64
    return int(count())


def _run(step: _Step) -> None:
    with torch.inference_mode(step.inference_mode), torch.set_grad_enabled(step.grad_mode):
        results = _tensors(step.operator(*step.args, **step.kwargs))
        for output, result in zip(step.outputs, results, strict=True):
            if output is None:
                continue
            if output.shape != result.shape:
                raise RuntimeError(f"{step.operator} changed its shape in a CUDA graph's replay")
            output.copy_(result)


def _default_generator(device: Any) -> Any:
    index = 0 if device.type == "cpu" else torch.cuda._get_device_index(device, optional=True)
    return torch.cuda.default_generators[index]


def _graph_safe_state(generator: Any) -> Any:
    """A handle that keeps to this state if the generator gets another, or else the generator."""
    with contextlib.suppress(RuntimeError):
        return generator.graphsafe_get_state()
    return generator


def _run_with_state(step: _Step, generator: Any, state: Any) -> None:
    current = generator.graphsafe_get_state()
    generator.graphsafe_set_state(state)
    try:
        _run(step)
    finally:
        generator.graphsafe_set_state(current)


class Recorder(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __init__(self, device_type: str) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self._device_type = device_type
        self.storages = Storages(device_type)
        self.undo = Undo()
        #: What the count of launches should be, if all are inside operators.
        self.launches = launch_count()
        self._random_states: list[tuple[Any, Any]] = []
        # A custom operator may draw from it without saying so.
        self._save_state(_default_generator(torch.device("cuda")))

    def _on_device(self, tensors: list[Any]) -> bool:
        return any(tensor.device.type == self._device_type for tensor in tensors)

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        is_traced = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None
        if is_traced or torch.Tag.inplace_view in _tags(operator):
            return operator(*args, **kwargs)
        # A subclass, such as DTensor, comes back with operators on plain tensors.
        if any(kind is not torch.Tensor for kind in types):
            return NotImplemented
        inputs = _tensors((args, kwargs))
        if self._on_device(inputs):
            for tensor in _written(operator, args, kwargs):
                self.undo.save(tensor, operator, args)
        kept_args, kept_kwargs = tree_map_only(torch.Tensor, self._keep, (args, kwargs))
        run = _run
        if torch.Tag.nondeterministic_seeded in _tags(operator):
            run = self._prepare_to_draw(inputs, [*args, *kwargs.values()])
        before = launch_count()
        result = operator(*args, **kwargs)
        self.launches += launch_count() - before
        results = _tensors(result)
        if self._on_device(inputs):
            self._refuse_reading_back(operator, results)
        if self._on_device(inputs + results):
            known = {storage_of(tensor)._cdata for tensor in inputs}
            are_new = [storage_of(out)._cdata not in known for out in results]
            # In inference mode, "views" such as reshape may turn out to be copies.
            if not getattr(operator, "is_view", False) or any(are_new):
                for tensor in inputs:
                    self.storages.note(tensor, len(self.steps))
                outputs = list(map(self._keep_result, results, are_new))
                modes = (torch.is_grad_enabled(), torch.is_inference_mode_enabled())
                step = _Step(operator, kept_args, kept_kwargs, outputs, *modes)
                self.steps.append(functools.partial(run, step))
        return result

    def _prepare_to_draw(self, inputs: list[Any], arguments: list[Any]) -> Any:
        """Note the generator's state for `put_back`, and return how to draw from it at replay."""
        generator = next((a for a in arguments if isinstance(a, torch.Generator)), None)
        if generator is None:
            named = [a for a in arguments if isinstance(a, torch.device)]
            device = next(iter(named + [tensor.device for tensor in inputs]), None)
            if device is None or device.type != self._device_type:
                return _run
            generator = _default_generator(device)
        if generator.device.type != self._device_type:
            return _run
        state = self._save_state(generator)
        if state is generator:
            return _run
        return functools.partial(_run_with_state, generator=generator, state=state)

    def _save_state(self, generator: Any) -> Any:
        state = _graph_safe_state(generator)
        self._random_states.append((state, state.get_state()))
        return state

    def _keep(self, tensor: Any) -> Any:
        """A scalar on the host becomes part of the graph."""
        is_constant = tensor.dim() == 0 and not self._on_device([tensor])
        return tensor.clone() if is_constant else self.storages.alias(tensor)

    def _keep_result(self, tensor: Any, is_new: bool) -> Any:
        if not is_new:
            return None
        self.storages.note(tensor, len(self.steps), is_result=True)
        self.undo.settled.add(storage_of(tensor)._cdata)
        return self.storages.alias(tensor)

    def _refuse_reading_back(self, operator: Any, results: list[Any]) -> None:
        """On the CPU the tensor may be a host tensor, which CUDA lets a capture read."""
        reads_back = torch.Tag.data_dependent_output in _tags(operator) or any(
            result.is_cpu and result.numel() > 1 and not result.is_pinned() for result in results
        )
        if reads_back and self._device_type != "cpu":
            raise RuntimeError(
                f"CUDA error: operation not permitted when stream is capturing ({operator} "
                "reads a value back to the host)"
            )

    def put_back(self) -> None:
        self.undo.put_back()
        for generator, state in reversed(self._random_states):
            generator.set_state(state)
