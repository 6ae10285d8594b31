"""Times Triton kernels against eager torch, in turns, and a small kernel's first launch.

OMP_NUM_THREADS=2 uncuda run --backend sim benchmarks/triton_kernels.py [DTYPE]
"""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
import triton
import triton.language as tl

Pair = tuple[str, Callable[[], Any], Callable[[], Any]]
ROUNDS = 15


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@triton.jit
def softmax(x, out, n, BLOCK: tl.constexpr):
    at, start = tl.arange(0, BLOCK), tl.program_id(0) * n
    row = tl.load(x + start + at, at < n, other=-float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + start + at, powers / tl.sum(powers, 0), at < n)


@triton.jit
def rms_norm(x, weight, out, n, BLOCK: tl.constexpr):
    at, start = tl.arange(0, BLOCK), tl.program_id(0) * n
    row = tl.load(x + start + at, at < n, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row, 0) / n + 1e-6)
    tl.store(out + start + at, row * scale * tl.load(weight + at, at < n), at < n)


@triton.jit
def swiglu(gate, up, out, n, BLOCK: tl.constexpr):
    at, start = tl.arange(0, BLOCK), tl.program_id(0).to(tl.int64) * n
    x = tl.load(gate + start + at, at < n).to(tl.float32)
    tl.store(out + start + at, x * tl.sigmoid(x) * tl.load(up + start + at, at < n), at < n)


@triton.jit
def cross_entropy(logits, labels, out, n, BLOCK: tl.constexpr):
    row = logits + tl.program_id(0).to(tl.int64) * n
    peak, total = -float("inf"), 0.0
    for first in range(0, n, BLOCK):
        at = first + tl.arange(0, BLOCK)
        part = tl.load(row + at, at < n, other=-float("inf")).to(tl.float32)
        higher = tl.maximum(peak, tl.max(part))
        total = total * tl.exp(peak - higher) + tl.sum(tl.exp(part - higher))
        peak = higher
    chosen = tl.load(row + tl.load(labels + tl.program_id(0)))
    tl.store(out + tl.program_id(0), peak + tl.log(total) - chosen)


@triton.jit
def matmul(a, b, out, m, n, k, BLOCK: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    steps = tl.arange(0, DEPTH)
    a += (rows % m)[:, None] * k + steps[None, :]
    b += steps[:, None] * n + (columns % n)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for done in range(0, k, DEPTH):
        left = tl.load(a, steps[None, :] < k - done, other=0)
        total = tl.dot(left, tl.load(b, steps[:, None] < k - done, other=0), total)
        a += DEPTH
        b += DEPTH * n
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(out + rows[:, None] * n + columns[None, :], total, inside)


@triton.jit
def attention(q, k, v, out, n, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    head = tl.program_id(1) * n * WIDTH + tl.arange(0, WIDTH)
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    queries = tl.load(q + head[None, :] + rows[:, None] * WIDTH)
    peak = tl.full((BLOCK,), -float("inf"), tl.float32)
    total, mixed = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK, WIDTH), tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * BLOCK, BLOCK):
        columns = first + tl.arange(0, BLOCK)
        scores = tl.dot(queries, tl.load(k + head[:, None] + columns[None, :] * WIDTH))
        scores = tl.where(rows[:, None] >= columns[None, :], scores * WIDTH**-0.5, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        values = tl.load(v + head[None, :] + columns[:, None] * WIDTH)
        mixed = tl.dot(weights.to(values.dtype), values, mixed * decay[:, None])
        peak, total = higher, total * decay + tl.sum(weights, 1)
    tl.store(out + head[None, :] + rows[:, None] * WIDTH, mixed / total[:, None])


def launcher(kernel: Any, grid: Any, like: Any, inputs: Any, *rest: int) -> Callable[[], Any]:
    """Like torch, it allocates the result."""

    def launch() -> Any:
        out = torch.empty_like(like)
        kernel[grid](*inputs, out, *rest)
        return out

    return launch


def pairs(dtype: torch.dtype) -> Iterator[Pair]:
    def random(*shape: int) -> Any:
        return torch.randn(shape, device="cuda").to(dtype)

    x, y, weight = random(2048, 1024), random(2048, 1024), random(1024)
    yield "softmax", launcher(softmax, (2048,), x, [x], 1024, 1024), lambda: x.softmax(1)
    ours = launcher(rms_norm, (2048,), x, [x, weight], 1024, 1024)
    yield "RMS norm", ours, lambda: F.rms_norm(x, (1024,), weight, 1e-6)
    yield "SwiGLU", launcher(swiglu, (2048,), x, [x, y], 1024, 1024), lambda: F.silu(x) * y
    logits, labels = random(256, 32000), torch.randint(32000, (256,), device="cuda")
    ours = launcher(cross_entropy, (256,), random(256), [logits, labels], 32000, 4096)
    yield "cross entropy", ours, lambda: F.cross_entropy(logits, labels, reduction="none")
    a, b = random(1024, 1024) / 32, random(1024, 1024)
    yield "matmul", launcher(matmul, (8, 8), a, [a, b], 1024, 1024, 1024, 128, 32), lambda: a @ b
    q, k, v = (random(1, 8, 1024, 64) for _ in range(3))
    ours = launcher(attention, (16, 8), q, [q, k, v], 1024, 64, 64)
    yield "attention", ours, lambda: F.scaled_dot_product_attention(q, k, v, is_causal=True)


def seconds(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def main() -> None:
    dtype = getattr(torch, sys.argv[1] if sys.argv[1:] else "float32")
    x = torch.ones(1000, device="cuda")
    print(f"first launch   {seconds(lambda: add[(8,)](x, x, x, 1000, 128)):8.2f} s")
    later = statistics.median(seconds(lambda: add[(8,)](x, x, x, 1000, 128)) for _ in range(1000))
    print(f"later launches {later * 1e6:8.0f} us")
    ratios, tolerance = [], 1e-4 if dtype is torch.float32 else 5e-2
    for name, ours, eager in pairs(dtype):
        torch.testing.assert_close(ours(), eager(), rtol=tolerance, atol=tolerance)
        turns = [(seconds(ours), seconds(eager)) for _ in range(ROUNDS)]
        own, theirs = (statistics.median(times) for times in zip(*turns, strict=True))
        ratios.append(own / theirs)
        print(f"{name:14} {own * 1e3:8.2f} ms, eager {theirs * 1e3:8.2f} ms: {ratios[-1]:.2f}")
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        torch.cuda.init()
        os.environ["UNCUDA_CACHE_DIR"] = empty
        main()
