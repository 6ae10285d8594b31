"""The programs that are timed. Run by path, so that the baseline never imports uncuda.

It is given a device string, which is all that differs between the CUDA program and its port.
Each line on stdin asks for `[case, calls]`, and is answered with the seconds that they took and
the process's peak memory.
"""

from __future__ import annotations

import json
import resource
import sys
import timeit
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

DEVICE = sys.argv[1]
VOCABULARY, WIDTH, HEADS, LAYERS, CONTEXT = 8192, 384, 6, 4, 128


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)])
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Any, cache: list[Any] | None) -> Any:
        q, k, v = self.qkv(self.norms[0](x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        if cache is not None:
            if cache:
                k, v = torch.cat([cache[0], k], 2), torch.cat([cache[1], v], 2)
            cache[:] = k, v
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=q.size(2) > 1)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norms[1](x)), approximate="tanh"))


class Gpt2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        nn.init.normal_(self.tokens.weight, std=0.02)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, ids: Any, caches: Any = (None,) * LAYERS, start: int = 0) -> Any:
        x = self.tokens(ids) + self.positions.weight[start : start + ids.size(1)]
        for block, cache in zip(self.blocks, caches, strict=True):
            x = block(x, cache)
        return F.linear(self.norm(x), self.tokens.weight)


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> Any:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = _convolution(inputs, outputs, 3, stride)
        self.second = _convolution(outputs, outputs, 3, 1)
        self.skip = _convolution(inputs, outputs, 1, 2) if stride > 1 else nn.Identity()

    def forward(self, x: Any) -> Any:
        return (self.second(self.first(x).relu_()) + self.skip(x)).relu_()


def resnet18() -> Any:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = _convolution(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    return nn.Sequential(*stem, *map(Residual, widths, widths[1:]), *head)


def training_step(name: str, dtype: Any) -> Callable[[], None]:
    if name == "gpt2":
        model = Gpt2().to(DEVICE)
        inputs = labels = torch.randint(VOCABULARY, (2, CONTEXT), device=DEVICE)
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    else:
        model = resnet18().to(DEVICE)
        inputs, labels = torch.randn(8, 3, 96, 96, device=DEVICE), torch.arange(8, device=DEVICE)
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    scaler = torch.amp.GradScaler(DEVICE, init_scale=256.0, enabled=dtype is torch.float16)
    mixed = dtype is not torch.float32

    def step() -> None:
        with torch.autocast(DEVICE, dtype if mixed else None, enabled=mixed):
            loss = F.cross_entropy(model(inputs).flatten(0, -2), labels.flatten())
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    return step


def generation(dtype: Any) -> Callable[[], None]:
    model = Gpt2().to(DEVICE, dtype)

    @torch.inference_mode()
    def generate() -> None:
        ids, start = torch.arange(16, device=DEVICE)[None], 0
        caches: list[list[Any]] = [[] for _ in range(LAYERS)]
        for _ in range(32):
            ids, start = model(ids, caches, start)[:, -1:].argmax(-1), start + ids.size(1)

    return generate


def prepare(kind: str, *details: Any) -> timeit.Timer:
    torch.manual_seed(0)
    if kind == "model":
        name, dtype = details[0], getattr(torch, details[1])
        return timeit.Timer(generation(dtype) if name == "generate" else training_step(name, dtype))
    statement, dtype_name, shapes = details
    scope = {"torch": torch, "F": F, "D": DEVICE}
    for name, shape in shapes.items():
        tensor = torch.randn(shape, dtype=getattr(torch, dtype_name))
        scope[name] = tensor if name == "host" else tensor.to(DEVICE)
    return timeit.Timer(statement, globals=scope)


def serve() -> None:
    synchronize = getattr(torch, DEVICE).synchronize
    prepared, timer = None, timeit.Timer()
    for line in sys.stdin:
        case, calls = json.loads(line)
        if case != prepared:
            prepared, timer = case, prepare(*case)
        began = timeit.default_timer()
        timer.timeit(calls)
        synchronize()
        seconds = timeit.default_timer() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        # Anything else on stdout is some library's own chatter.
        print("\nresult", seconds, peak * (1 if sys.platform == "darwin" else 1024), flush=True)


if __name__ == "__main__":
    serve()
