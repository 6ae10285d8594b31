"""The shapes of results, where torch's Meta kernel has none or differs from the CPU's kernel.

A rule has its operator's name and arguments, and is given meta tensors. A shape that depends on
values gets its upper bound. tests/python/_sim/opinfo.py finds the operators that need a rule.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from uncuda._base.journal import Journal
from uncuda._torch.operators import dispatcher

aten = torch.ops.aten
Rule = Callable[..., Any]
_RULES: dict[str, Rule] = {}


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def add(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return add


def _indices(like: Any, *sizes: int) -> Any:
    return like.new_empty(sizes, dtype=torch.int64)


@_rule("nonzero")
def _nonzero(x: Any) -> Any:
    return _indices(x, x.dim(), x.numel()).t()


@_rule("_unique2")
def _unique(
    x: Any, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    inverse = _indices(x, *x.shape) if return_inverse else _indices(x, 0)
    return x.new_empty(x.numel()), inverse, _indices(x, x.numel() * return_counts)


@_rule("unique_dim", "unique_dim_consecutive")
def _unique_along(x: Any, dim: int, *flags: bool) -> Any:
    return x.new_empty(x.shape), _indices(x, x.size(dim)), _indices(x, x.size(dim))


@_rule("unique_consecutive")
def _unique_consecutive(
    x: Any, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    return _unique(x, True, return_inverse, return_counts) if dim is None else _unique_along(x, dim)


def install(journal: Journal) -> None:
    library = torch.library.Library("_uncuda_shapes", "FRAGMENT")
    journal.on_undo(library._destroy)
    for name, rule in _RULES.items():
        if dispatcher.exists(f"aten::{name}"):
            library.define(
                str(dispatcher.operator_named(f"aten::{name}")._schema).removeprefix("aten::")
            )
            library.impl(name, rule, "Meta")
    library.define("nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")
    library.impl("nms", lambda boxes, *_: _indices(boxes, len(boxes)), "Meta")
