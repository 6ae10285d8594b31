"""What Triton refuses for a card runs by default, and raises Triton's error under `strict`."""

import pytest
import torch

import uncuda


@pytest.fixture
def launch():
    triton = pytest.importorskip("triton")
    import triton.language as tl

    @triton.jit
    def square(x, size: tl.constexpr, narrow: tl.constexpr):
        at = x + tl.arange(0, size)[:, None] * size + tl.arange(0, size)
        tile = tl.load(at)
        if narrow:
            tile = tile.to(tl.float8e4nv).to(tl.float32)
        tl.store(at, tl.dot(tile, tile))

    def launch(size=16, narrow=False, device="cuda", **options):
        x = torch.ones(size, size, device=device)
        square[(1,)](x, size, narrow, **options)
        assert x[0, 0].item() == size

    return launch


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("cannot be accessed from Triton", {"device": "cpu"}),
        ("waves_per_eu was specified but unrecognised", {"waves_per_eu": 2}),
        ("fp8e4nv not supported in this architecture", {"narrow": True}),
        ("Input shapes should have", {"size": 4}),
    ],
)
def test_it_is_refused_only_when_asked_for(launch, message, options):
    with uncuda.activate(gpu="a100-80", quiet=True):
        launch(**options)
    with uncuda.activate(gpu="a100-80", strict=True, quiet=True):
        launch()
        with pytest.raises(Exception, match=message):
            launch(**options)


def test_each_card_has_its_own_types(launch):
    with uncuda.activate(gpu="h100", strict=True, quiet=True):
        launch(narrow=True)
    with uncuda.activate(gpu="a100-80", strict=True, quiet=True):
        with pytest.raises(Exception, match="fp8e4nv not supported"):
            launch(narrow=True)
