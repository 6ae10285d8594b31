"""The shapes of results, where torch's Meta kernel has none or differs from the CPU's kernel.

A rule has its operator's name and arguments, and is given meta tensors. A shape that depends on
values gets its upper bound. tests/python/_sim/shapes.py finds the operators that need a rule.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_map_only

from uncuda._base.journal import Journal
from uncuda._torch.operators import dispatcher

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


def _ask_torch(name: str, *args: Any, **kwargs: Any) -> Any:
    """Some of its rules ask which device's kernel they stand for."""
    journal = Journal()
    journal.set(torch._meta_registrations, "device_hint", lambda tensor: "cpu")
    try:
        return dispatcher.operator_named(f"aten::{name}")(*args, **kwargs)
    finally:
        journal.undo()


def _corrects(*names: str) -> Callable[[Rule], Rule]:
    """For a rule that is given torch's results ahead of the arguments."""

    def add(correct: Rule) -> Rule:
        def rule(name: str, *args: Any, **kwargs: Any) -> Any:
            return correct(_ask_torch(name, *args, **kwargs), *args)

        _RULES.update({name: functools.partial(rule, name) for name in names})
        return correct

    return add


@_corrects("_fft_c2c", "_fft_r2c", "_fft_c2r", "_linalg_svd", "linalg_eig")
def _laid_out_as_on_the_cpu(results: Any, *args: Any) -> Any:
    return results


@_corrects("_embedding_bag", "_embedding_bag_forward_only")
def _embedding_bag(results: Any, weight: Any, indices: Any, offsets: Any, *options: Any) -> Any:
    is_sum, has_padding = not any(options[1:2]), any(at >= 0 for at in options[5:])
    is_plain = is_sum and not has_padding and weight.element_size() <= 4 and weight.stride(1) == 1
    bags = _indices(indices, 0) if is_plain else _indices(indices, len(indices) + 1)[:-1]
    return results[0], bags, _indices(offsets, len(offsets))[: len(results[2])], results[3]


@_corrects(
    *("max_unpool2d", "pixel_shuffle", "pixel_unshuffle", "channel_shuffle"),
    *(f"{kind}_pad{dims}d" for kind in ("reflection", "replication") for dims in (2, 3)),
)
def _with_channels_as_in_input(result: Any, x: Any, *rest: Any) -> Any:
    return _laid_out(result, _layout_of(x))


@_corrects(
    *(f"{kind}_pad{dims}d_backward" for kind in ("reflection", "replication") for dims in (2, 3))
)
def _with_channels_as_in_forward(result: Any, grad: Any, x: Any, *rest: Any) -> Any:
    return _laid_out(result, _layout_of(x))


@_corrects("hardswish_backward", "hardtanh_backward", "floor_divide")
def _in_the_order_of_the_first(result: Any, first: Any, *rest: Any) -> Any:
    return torch.empty_like(first, dtype=result.dtype) if first.shape == result.shape else result


def _layout_of(*tensors: Any) -> Any:
    """Channels come last if they do in any of these."""
    layouts = map(torch._prims_common.suggest_memory_format, tensors)
    return next(
        (each for each in layouts if each != torch.contiguous_format), torch.contiguous_format
    )


def _laid_out(tensor: Any, layout: Any) -> Any:
    return tensor if tensor is None else torch.empty_like(tensor, memory_format=layout)


@_corrects("convolution", "_convolution")
def _convolution(result: Any, x: Any, weight: Any, *rest: Any) -> Any:
    return _laid_out(result, _layout_of(x, weight))


@_corrects("convolution_backward")
def _convolution_backward(results: Any, grad: Any, x: Any, weight: Any, *rest: Any) -> Any:
    return *(_laid_out(each, _layout_of(x, weight)) for each in results[:2]), results[2]


@_corrects("native_layer_norm_backward", "glu_backward", "mse_loss_backward")
def _contiguous(results: Any, *args: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda x: x.new_empty(x.shape), results)


def _statistics_type(x: Any, *parameters: Any) -> Any:
    return next((each.dtype for each in parameters if isinstance(each, torch.Tensor)), x.dtype)


@_corrects("native_layer_norm")
def _layer_norm(results: Any, x: Any, shape: Any, *rest: Any) -> Any:
    return results[0], *(each.to(_statistics_type(x, *rest)) for each in results[1:])


@_corrects(
    "native_batch_norm",
    "_native_batch_norm_legit",
    "_native_batch_norm_legit.no_stats",
    "_batch_norm_with_update",
)
def _batch_norm(results: Any, x: Any, *rest: Any) -> Any:
    trains = not any(flag is False for flag in rest)
    saved = x.new_empty(x.size(1) * trains, dtype=_statistics_type(x, *rest))
    return _laid_out(results[0], _layout_of(x)), saved, saved, *results[3:]


@_corrects("native_batch_norm_backward")
def _batch_norm_backward(results: Any, grad: Any, x: Any, *rest: Any) -> Any:
    grad_x = _laid_out(x, _layout_of(x)) if rest[-1][0] else None
    return grad_x, *(
        each if wanted else None for each, wanted in zip(results[1:], rest[-1][1:], strict=True)
    )


def _in_the_inputs_room(trial: Rule, result: Any, x: Any, *rest: Any) -> Any:
    """In some releases these kernels first allocate as much as their input has, on a GPU too."""
    tried = trial(torch.ones(1, 4, 4, device="cpu"))
    is_roomy = tried.untyped_storage().nbytes() > tried.nbytes
    room = result.new_empty(max(x.numel() * is_roomy, result.numel()))
    return room.as_strided(result.shape, result.stride())


#: Calls whose result is smaller than their input.
_TRIALS: dict[str, Rule] = {
    "mse_loss": lambda x: F.mse_loss(x, x),
    "smooth_l1_loss": lambda x: F.smooth_l1_loss(x, x),
    "binary_cross_entropy": lambda x: F.binary_cross_entropy(x, x),
    "col2im": lambda x: F.fold(x, 3, 2),
    "im2col": lambda x: F.unfold(x[None], 1, stride=2),
}
for _name, _trial in _TRIALS.items():
    _corrects(_name)(functools.partial(_in_the_inputs_room, _trial))


@_rule(
    "_ctc_loss_backward",
    "_ctc_loss_backward.Tensor",
    "multi_margin_loss_backward",
    "multilabel_margin_loss_backward",
    "fractional_max_pool3d_backward",
)
def _gradient(grad: Any, x: Any, *rest: Any) -> Any:
    return x.new_empty(x.shape)


@_rule("_logcumsumexp")
def _scan(x: Any, dim: int) -> Any:
    return x.new_empty(x.shape)


def _quantized_rows(x: Any, threshold: float = 0.0) -> Any:
    """No value is taken for an outlier."""
    scales = x.new_empty(x.numel() // x.size(-1), dtype=torch.float32)
    return x.new_empty(x.shape, dtype=torch.int8), scales, _indices(x, 0) if threshold else None


#: Of torchvision and bitsandbytes.
_OF_LIBRARIES: dict[str, Rule] = {
    "nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor": (
        lambda boxes, *_: _indices(boxes, len(boxes))
    ),
    "int8_vectorwise_quant(Tensor A, float threshold=0.0) -> (Tensor, Tensor, Tensor?)": (
        _quantized_rows
    ),
}


def install(journal: Journal) -> None:
    library = torch.library.Library("_uncuda_shapes", "FRAGMENT")
    journal.on_undo(library._destroy)
    for name, rule in _RULES.items():
        if dispatcher.exists(f"aten::{name}"):
            library.define(
                str(dispatcher.operator_named(f"aten::{name}")._schema).removeprefix("aten::")
            )
            library.impl(name, rule, "Meta")
    for schema, rule in _OF_LIBRARIES.items():
        library.impl(library.define(schema), rule, "Meta")
