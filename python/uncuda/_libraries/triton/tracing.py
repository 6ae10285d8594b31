"""Triton's kernels under `torch.compile` and torch's other tracers.

Inductor would hand a kernel to Triton's own compiler. So a launch breaks the graph, unless that
is forbidden. An operator made with `triton_op` stays whole in the graph: torch finds its results'
shapes by calling it on tensors that have no data, and those launches are passed over.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.fake_tensor import is_fake

from uncuda._backends.target import Target
from uncuda._base import log
from uncuda._base.journal import Journal
from uncuda._torch.redirect import routes


def _has_no_data(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_has_no_data, value))
    if type(value) is torch.Tensor and not torch._is_functional_tensor(value):
        return bool(value.is_meta)
    return isinstance(value, torch.Tensor) and (value.is_meta or is_fake(value))


def set_launcher(
    owner: type, name: str, launch: Callable[..., Any], target: Target, journal: Journal
) -> None:
    """It is called only for tensors that have data, and Dynamo does not trace it."""

    @functools.wraps(launch)
    def checked(*args: Any, **kwargs: Any) -> Any:
        if not _has_no_data((*args, *kwargs.values())):
            return launch(*args, **kwargs)
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None:
            raise target.unsupported(
                "Tracing a bare Triton kernel", "Launch it inside a `torch.library.triton_op`."
            )
        return None

    journal.set(owner, name, checked)
    # Disabling Dynamo would import it, which takes seconds.
    journal.when_imported(
        "torch._dynamo", lambda: journal.set(owner, name, torch._disable_dynamo(checked))
    )


def _tracing_kernels(original: Callable[..., Any]) -> Callable[..., Any]:
    """With `fullgraph`, Dynamo is told of Triton, and makes each launch a node."""

    def wrap(builder: Any, value: Any) -> Any:
        runtime = sys.modules["triton.runtime"]
        is_kernel = issubclass(type(value), runtime.JITFunction | runtime.Autotuner)
        if not (is_kernel and builder.tx.output.root_tx.one_graph):
            return original(builder, value)
        changes = Journal()
        changes.set(sys.modules["torch.utils._triton"], "has_triton", lambda **options: True)
        try:
            return original(builder, value)
        finally:
            changes.undo()

    return wrap


def _as_traced_if_it_launches(original: Callable[..., Any]) -> Callable[..., Any]:
    def compile_fx(model_: Any, example_inputs_: Any, *args: Any, **kwargs: Any) -> Any:
        graphs = (part.graph for part in model_.modules() if hasattr(part, "graph"))
        targets = (getattr(node.target, "__name__", "") for each in graphs for node in each.nodes)
        if "triton_kernel_wrapper_mutation" not in targets:
            return original(model_, example_inputs_, *args, **kwargs)
        log.warn_once(
            "a whole graph that launches a Triton kernel runs as traced, without Inductor"
        )
        return model_.forward

    return compile_fx


def install(target: Target, journal: Journal) -> None:
    # Before the interpreter is reached, the tuner would hash symbolic sizes.
    tuner = sys.modules["triton.runtime.autotuner"].Autotuner
    set_launcher(tuner, "run", tuner.run, target, journal)

    def wrap(module: str, owner: str, name: str, change: Callable[..., Any]) -> None:
        def patch() -> None:
            holder = getattr(sys.modules[module], owner, sys.modules[module])
            routes.wrap(journal, holder, name, None, change)

        journal.when_imported(module, patch)

    wrap("torch._dynamo.variables.builder", "VariableBuilder", "_wrap", _tracing_kernels)
    wrap("torch._inductor.compile_fx", "", "compile_fx", _as_traced_if_it_launches)

    def keep_operators_whole() -> None:
        config: Any = sys.modules["torch._functorch.config"]
        if getattr(config, "decompose_custom_triton_ops", False):
            config.decompose_custom_triton_ops = False
            journal.on_undo(setattr, config, "decompose_custom_triton_ops", True)

    journal.when_imported("torch._functorch.config", keep_operators_whole)
