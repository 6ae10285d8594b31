"""Times the same work with and without `--strict` and `--sanitize`, in turns.

OMP_NUM_THREADS=2 python benchmarks/checks.py [training] [cuda] [triton]
"""

from __future__ import annotations

import functools
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import uncuda

ROUNDS = 15
MODES: dict[str, dict[str, Any]] = {
    "": {},
    "strict": {"strict": True},
    "sanitize": {"sanitize": True},
}
Works = Iterator[tuple[str, Callable[[], object]]]


def training() -> Works:
    for width, tokens in ((256, 128), (32, 16)):
        layer = torch.nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
        model = torch.nn.TransformerEncoder(layer, 4).cuda()
        optimizer = torch.optim.AdamW(model.parameters())
        batch = torch.randn(8, tokens, width).pin_memory()

        def step(model: Any = model, optimizer: Any = optimizer, batch: Any = batch) -> object:
            optimizer.zero_grad()
            loss = model(batch.cuda(non_blocking=True)).square().mean()
            loss.backward()
            optimizer.step()
            return loss.item()

        yield f"transformer of width {width}", step


def cuda() -> Works:
    import cupy  # type: ignore[import-not-found]

    text = (Path(__file__).parent / "kernels" / "kernels.cu").read_text(encoding="utf-8")
    kernels = "\n".join(re.findall(r"^(?:constexpr int.*?$|__global__.*?^}$)", text, re.M | re.S))
    module = cupy.RawModule(code=kernels.replace("__global__", 'extern "C" __global__'))
    side = 2048
    count, tile = side * side, (16, 16)
    x, y = torch.rand(count, device="cuda"), torch.rand(count, device="cuda")
    both, size, rows = (x.data_ptr(), y.data_ptr()), cupy.int32(count), (count // 256,)
    for name, grid, block, arguments in (
        ("saxpy", rows, (256,), (size, cupy.float32(2), *both)),
        ("sigmoid", rows, (256,), (size, *both)),
        ("blur", (side // 16, side // 16), tile, (cupy.int32(side), *both)),
        ("matmul", (32, 32), tile, (cupy.int32(500), both[0], *both)),
        ("matmul, on one core when checked", (16, 16), tile, (cupy.int32(256), both[0], *both)),
        ("reduce", rows, (256,), (size, *both)),
    ):
        kernel = module.get_function(name.partition(",")[0])
        yield name, functools.partial(kernel, grid, block, arguments)


def triton() -> Works:
    import triton_kernels

    for name, launch, _ in triton_kernels.pairs(torch.float32):
        yield f"Triton's {name}", launch


def seconds(work: Callable[[], object]) -> float:
    work()
    start = time.perf_counter()
    for _ in range(3):
        work()
    return (time.perf_counter() - start) / 3


def main() -> None:
    for works in sys.argv[1:] or ("training", "cuda", "triton"):
        times: dict[str, dict[str, list[float]]] = {}
        for _ in range(ROUNDS):
            for mode, options in MODES.items():
                with uncuda.activate("sim", quiet=True, **options):
                    for name, work in globals()[works]():
                        times.setdefault(name, {}).setdefault(mode, []).append(seconds(work))
        for name, by_mode in times.items():
            plain = by_mode.pop("")
            ratios = (
                f"{mode} {statistics.median(map(float.__truediv__, own, plain)):5.2f}"
                for mode, own in by_mode.items()
            )
            print(f"{name:34}{1000 * statistics.median(plain):8.2f} ms ", *ratios, sep="  ")


if __name__ == "__main__":
    main()
