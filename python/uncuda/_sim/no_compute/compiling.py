"""`torch.compile` compiles nothing, since its kernels would not be run."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from uncuda._base import notes
from uncuda._base.journal import Journal
from uncuda._torch import values
from uncuda._torch.redirect import routes

_FLEX = "torch.nn.attention.flex_attention"
_CAVEAT = (
    "torch.compile was passed over, so these are the eager figures. A compiled program fuses "
    "operators, and usually needs less."
)


def _say_so() -> Callable[[], None]:
    """Returns what Dynamo is to do after the call."""
    notes.warn(_CAVEAT)
    return routes.returning(None)


def _made_up(tensor: Any) -> Any:
    values.forget(tensor)
    return tensor


class _FusedAttention(torch.autograd.Function):
    """Allocates what a fused kernel does."""

    @staticmethod
    def forward(ctx: Any, query: Any, key: Any, value: Any) -> tuple[Any, Any]:
        same_shape = query.shape[-1] == value.shape[-1]
        out = (
            torch.empty_like(query)
            if same_shape
            else query.new_empty(*query.shape[:-1], value.shape[-1])
        )
        sums = query.new_empty(query.shape[:-1], dtype=torch.float32)
        ctx.save_for_backward(query, key, value, out, sums)
        return _made_up(out), _made_up(sums)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        return tuple(_made_up(torch.empty_like(x)) for x in ctx.saved_tensors[:3])


def _fusing(original: Callable[..., Any]) -> Callable[..., Any]:
    """Eager `flex_attention` holds every score, which nobody who compiles would do."""

    def flex_attention(query: Any, key: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
        tensors = (query, key, value)
        if torch.is_autocast_enabled(kind := query.device.type):
            tensors = tuple(x.to(torch.get_autocast_dtype(kind)) for x in tensors)
        out, sums = _FusedAttention.apply(*tensors)
        if (wanted := kwargs.get("return_aux")) is not None:
            return out, sys.modules[_FLEX].AuxOutput(*(sums if flag else None for flag in wanted))
        return (out, sums) if kwargs.get("return_lse") else out

    return flex_attention


def install(journal: Journal) -> None:
    @functools.cache
    def fuse_flex_attention() -> None:
        journal.when_imported(
            _FLEX, lambda: routes.wrap(journal, sys.modules[_FLEX], "flex_attention", None, _fusing)
        )

    def passing_over(original: Callable[..., Any]) -> Callable[..., Any]:
        def compile(model: Any = None, **options: Any) -> Any:
            # torch traces its own control flow, such as `cond`, with back ends of other kinds.
            if (
                model is None
                or options.get("disable")
                or options.get("backend") not in (None, "inductor")
            ):
                return original(model, **options)
            from torch._dynamo.eval_frame import RunOnlyContext

            fuse_flex_attention()
            context = RunOnlyContext()
            # At the first call, because libraries also compile functions that they never use.
            context.enter_exit_hooks.append(_say_so)
            return context(model)

        return compile

    routes.wrap(journal, torch, "compile", None, passing_over)
