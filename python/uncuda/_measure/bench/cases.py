"""What each suite times. Needs no torch."""

from __future__ import annotations

from typing import Any, NamedTuple

HALF_TYPES = ("float16", "bfloat16")
MODELS = {"gpt2": "GPT-2 step", "resnet18": "ResNet-18 step", "generate": "generate 32 tokens"}


class Case(NamedTuple):
    name: str
    #: The arguments of `workloads.prepare`.
    request: tuple[Any, ...]
    #: The bytes that one call copies, if that is its purpose.
    copied: int = 0


def _statement(name: str, statement: str, dtype: str, **shapes: tuple[int, ...]) -> Case:
    return Case(name, ("statement", statement, dtype, shapes))


def overhead() -> list[Case]:
    statements = (
        "torch.empty(4, device=D)",
        "torch.zeros(4, device=D)",
        "torch.tensor([1.0], device=D)",
        "x.to(D)",
        "x.to(device=D)",
        "x + x",
        "x.sum()",
        "x.view(2, 2)",
        "m @ m",
    )
    return [
        _statement(text.replace("D", '"cuda"'), text, "float32", x=(4,), m=(8, 8))
        for text in statements
    ]


def ops() -> list[Case]:
    """torch needs minutes for `a @ b` above 1024, so only `linear` goes up to 4096."""
    squares = [(size,) * 3 for size in (1, 2, 4, 8, 16, 32, 64, 256, 1024)]
    skinny = [(1, 256, 256), (1, 4096, 4096), (4, 4096, 4096), (32, 1024, 1024), (4096, 4096, 1)]
    image, heads, past = (4, 64, 28, 28), (2, 8, 256, 64), (1, 8, 1024, 64)
    attention = "F.scaled_dot_product_attention(q, k, k)"
    cases = []
    for dtype in HALF_TYPES:
        for m, k, n in [*squares, *skinny]:
            cases.append(_statement(f"mm {m}x{k}x{n} {dtype}", "a @ b", dtype, a=(m, k), b=(k, n)))
        for m, k, n in [*squares, (4096, 4096, 4096), *skinny]:
            name = f"linear {m}x{k}x{n} {dtype}"
            cases.append(_statement(name, "F.linear(a, w)", dtype, a=(m, k), w=(n, k)))
        cases += [
            _statement(f"bmm 64x16x16x16 {dtype}", "a @ a", dtype, a=(64, 16, 16)),
            _statement(f"conv2d {dtype}", "F.conv2d(x, w)", dtype, x=image, w=(64, 64, 3, 3)),
            _statement(
                f"conv_transpose2d {dtype}",
                "F.conv_transpose2d(x, w)",
                dtype,
                x=image,
                w=(64, 32, 3, 3),
            ),
            _statement(f"attention {dtype}", attention, dtype, q=heads, k=heads),
            _statement(f"attention, one query {dtype}", attention, dtype, q=(1, 8, 1, 64), k=past),
        ]
    return cases


def bandwidth() -> list[Case]:
    copies = {
        "to the device": "x.copy_(host)",
        "to the host": "host.copy_(x)",
        "clone": "x.clone()",
    }
    return [
        _statement(
            f"{name}, {mib} MiB", text, "float32", x=(mib << 18,), host=(mib << 18,)
        )._replace(copied=mib << 20)
        for mib in (1, 16, 256)
        for name, text in copies.items()
    ]


def model(name: str) -> list[Case]:
    return [
        Case(f"{MODELS[name]} {dtype}", ("model", name, dtype))
        for dtype in ("float32", *HALF_TYPES)
    ]
