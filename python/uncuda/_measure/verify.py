"""Common operators on a device, against the same inputs on the CPU in float64."""

from __future__ import annotations

import contextlib
import math
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional as F

from uncuda._backends.fallbacks import operators_named_in
from uncuda._backends.target import Target
from uncuda.exceptions import ActivationError, BackendNotFoundError

#: The largest error allowed, as a share of the largest value of the reference.
TOLERANCES = {"float32": 1e-4, "float16": 5e-3, "bfloat16": 4e-2}

_ROWS, _IMAGES, _HEADS = (16, 64), (2, 4, 12, 12), (2, 4, 32, 32)


def _labels(like: Any) -> Any:
    return torch.arange(16, device=like.device) * 7 % 13


# The function, then the shape of each of its inputs.
_CHECKS: dict[str, tuple[Any, ...]] = {
    "add": (torch.add, _ROWS, (64,)),
    "mul": (torch.mul, _ROWS, _ROWS),
    "div": (lambda a, b: a / (b.abs() + 1), _ROWS, _ROWS),
    "exp": (torch.exp, _ROWS),
    "tanh": (torch.tanh, _ROWS),
    "sigmoid": (torch.sigmoid, _ROWS),
    "relu": (F.relu, _ROWS),
    "gelu": (F.gelu, _ROWS),
    "silu": (F.silu, _ROWS),
    "sum": (lambda x: x.sum(1), _ROWS),
    "mean": (lambda x: x.mean(0), _ROWS),
    "cumsum": (lambda x: x.cumsum(0), _ROWS),
    "matmul": (torch.matmul, (48, 128), (128, 40)),
    "bmm": (lambda a, b: a @ b.mT, (3, 24, 64), (3, 20, 64)),
    "linear": (F.linear, _ROWS, (32, 64), (32,)),
    "conv2d": (lambda x, w, b: F.conv2d(x, w, b, padding=1), _IMAGES, (8, 4, 3, 3), (8,)),
    "conv_transpose2d": (lambda x, w: F.conv_transpose2d(x, w, stride=2), _IMAGES, (4, 6, 2, 2)),
    "max_pool2d": (lambda x: F.max_pool2d(x, 2), _IMAGES),
    "avg_pool2d": (lambda x: F.avg_pool2d(x, 2), _IMAGES),
    "interpolate": (lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"), _IMAGES),
    "softmax": (lambda x: x.softmax(-1), _ROWS),
    "log_softmax": (lambda x: x.log_softmax(-1), _ROWS),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (64,), w, b), _ROWS, (64,), (64,)),
    "group_norm": (lambda x, w, b: F.group_norm(x, 2, w, b), _IMAGES, (4,), (4,)),
    "batch_norm": (lambda x, w, b: F.batch_norm(x, None, None, w, b, True), _IMAGES, (4,), (4,)),
    "attention": (F.scaled_dot_product_attention, _HEADS, _HEADS, _HEADS),
    "causal_attention": (
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
        *[_HEADS] * 3,
    ),
    "embedding": (lambda table: F.embedding(_labels(table), table), _ROWS),
    "cross_entropy": (lambda x: F.cross_entropy(x, _labels(x)), _ROWS),
}


def _relative_error(actual: Any, expected: Any) -> float:
    if actual.shape != expected.shape:
        raise ValueError(f"shape {tuple(actual.shape)}, where {tuple(expected.shape)} is right")
    difference = (actual.detach().cpu().double() - expected.detach()).abs().max()
    error = float(difference / expected.detach().abs().max())
    if not math.isfinite(error):
        raise ValueError("the result is not finite")
    return error


def _check(name: str, dtype_name: str, device: Any) -> dict[str, Any]:
    function: Callable[..., Any] = _CHECKS[name][0]
    dtype, generator = getattr(torch, dtype_name), torch.Generator().manual_seed(0)

    def twins(shape: Any) -> tuple[Any, Any]:
        """The same rounded values, for the device and for the reference."""
        values = torch.randn(shape, generator=generator).to(dtype)
        return values.to(device, copy=True).requires_grad_(), values.double().requires_grad_()

    row: dict[str, Any] = {"operator": name, "dtype": dtype_name}
    row.update(
        forward_error=None, backward_error=None, tolerance=TOLERANCES[dtype_name], error=None
    )
    try:
        inputs, references = zip(*map(twins, _CHECKS[name][1:]), strict=True)
        output, expected = function(*inputs), function(*references)
        row["forward_error"] = _relative_error(output, expected)
        upstream, reference_upstream = twins(expected.shape)
        row["backward_error"] = max(
            map(
                _relative_error,
                torch.autograd.grad(output, inputs, upstream),
                torch.autograd.grad(expected, references, reference_upstream),
            )
        )
    except Exception as error:
        row["error"] = f"{type(error).__name__}: {str(error).strip().partition(os.linesep)[0]}"
    passed = (
        not row["error"] and max(row["forward_error"], row["backward_error"]) <= row["tolerance"]
    )
    return {**row, "passed": passed}


@contextlib.contextmanager
def _collecting_fallbacks(found: list[str]) -> Iterator[None]:
    """Some adapters warn through Python, and others write straight to stderr."""
    with tempfile.TemporaryFile() as captured, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        stderr = os.dup(2)
        os.dup2(captured.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            captured.seek(0)
            written = captured.read().decode(errors="replace")
            sys.stderr.write(written)
    found += operators_named_in("\n".join([written, *(str(w.message) for w in caught)]))


def verify(target: Target | None, index: int) -> dict[str, Any]:
    if target is None:
        raise ActivationError("UNCUDA_NO_PATCH is set, so there is no device to check")
    backend = target.record.backend.value
    count = 1 if target.is_host else getattr(torch, target.device_type).device_count()
    if index >= count:
        raise BackendNotFoundError(f"there is no {backend}:{index}; {count} device(s) are visible")
    device = torch.device("cuda", index)
    # TF32 is less exact by design.
    torch.backends.cudnn.allow_tf32 = False
    skipped = [] if torch.cuda.is_bf16_supported() else ["bfloat16"]
    fallbacks: list[str] = []
    with _collecting_fallbacks(fallbacks):
        results = [
            _check(name, dtype, device)
            for name in _CHECKS
            for dtype in TOLERANCES
            if dtype not in skipped
        ]
    return {
        "device": f"{backend}:{index}",
        "name": torch.cuda.get_device_name(index),
        "passed": all(row["passed"] for row in results),
        "results": results,
        "skipped_dtypes": skipped,
        "cpu_fallbacks": fallbacks,
    }
