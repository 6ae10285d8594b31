"""Shows a policy for selective checkpointing the attention operator that the card would run.

A policy lists CUDA's operators. Shown the virtual GPU's, it would keep less than on the card.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from uncuda._base.journal import Journal

from ..redirect import routes

Function = Callable[..., Any]

_OWN = (
    "aten::_scaled_dot_product_flash_attention_for_cpu",
    "aten::_scaled_dot_product_fused_attention_overrideable",
)


def _on_card(choose: Function, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    call = {argument.name: argument.default_value for argument in operator._schema.arguments}
    call.update(zip(call, args, strict=False), **kwargs)
    mask = call.get("attn_bias", call.get("attn_mask"))
    is_grouped = args[0].shape[1] != args[1].shape[1]
    choice = choose(*args[:3], mask, call["dropout_p"], call["is_causal"], enable_gqa=is_grouped)
    kernel = torch._C._SDPBackend(choice).name.lower()
    packet = getattr(torch.ops.aten, f"_scaled_dot_product_{kernel}", None)
    return packet.default if packet else operator


def _ask(
    choose: Function, policy: Function, context: Any, op: Any, /, *args: Any, **kwargs: Any
) -> Any:
    if op.name() in _OWN and not args[0].is_cpu:
        op = _on_card(choose, op, args, kwargs)
    return policy(context, op, *args, **kwargs)


def install(choose: Function, journal: Journal) -> None:
    """`choose` is the card's `_fused_sdp_choice`."""

    def translating(original: Function) -> Function:
        def create_selective_checkpoint_contexts(*args: Any, **kwargs: Any) -> Any:
            modes = original(*args, **kwargs)
            for mode in modes:
                if getattr(mode, "policy_fn", None):
                    mode.policy_fn = functools.partial(_ask, choose, mode.policy_fn)
            return modes

        return create_selective_checkpoint_contexts

    module = "torch.utils.checkpoint"
    name = "create_selective_checkpoint_contexts"
    journal.when_imported(
        module, lambda: routes.wrap(journal, sys.modules[module], name, None, translating)
    )
