"""The copies behind `torch.cuda.comm` and `DataParallel`, which torch has only for CUDA."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from uncuda._backends.target import Target
from uncuda._base.journal import Journal


def _broadcast(tensor: Any, devices: Sequence[int]) -> list[Any]:
    return [tensor.cuda(device) for device in devices]


def _broadcast_out(tensor: Any, outputs: Sequence[Any]) -> list[Any]:
    return [output.copy_(tensor) for output in outputs]


def _broadcast_coalesced(tensors: Sequence[Any], devices: Sequence[int], size: int) -> list[Any]:
    return [[tensor.cuda(device) for tensor in tensors] for device in devices]


def _scatter(
    tensor: Any, devices: Sequence[int], sizes: Sequence[int] | None, dim: int, streams: Any
) -> list[Any]:
    parts = tensor.chunk(len(devices), dim) if sizes is None else tensor.split(list(sizes), dim)
    return [part.cuda(device) for part, device in zip(parts, devices, strict=False)]


def _scatter_out(tensor: Any, outputs: Sequence[Any], dim: int, streams: Any) -> list[Any]:
    parts = tensor.split([output.shape[dim] for output in outputs], dim)
    return [output.copy_(part) for output, part in zip(outputs, parts, strict=True)]


def _gather(tensors: Sequence[Any], dim: int, destination: int | None) -> Any:
    return torch.cat([t.cpu() if destination == -1 else t.cuda(destination) for t in tensors], dim)


def _gather_out(tensors: Sequence[Any], output: Any, dim: int) -> Any:
    return torch.cat([tensor.to(output.device) for tensor in tensors], dim, out=output)


def install(target: Target, journal: Journal) -> None:
    for function in (
        _broadcast,
        _broadcast_out,
        _broadcast_coalesced,
        _scatter,
        _scatter_out,
        _gather,
        _gather_out,
    ):
        journal.set(torch._C, function.__name__, function)
