"""The memory figures are those of the card."""

import contextlib
import gc
import re
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

import uncuda
from support import TORCH_RELEASE, forked, succeeded, write
from uncuda._sim.workspaces import workspaces
from uncuda._tables.gpus import PROFILES, parse_size

MIB = 2**20
WORKSPACE = 8_519_680


@contextlib.contextmanager
def card(**options):
    """A device that no other test file leaves tensors on."""
    gc.collect()
    with uncuda.activate("sim", gpus=8, **options), torch.cuda.device(7):
        yield


def block(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def counters():
    return torch.cuda.memory_allocated(), torch.cuda.memory_reserved()


def test_counters_follow_the_caching_allocator():
    with card(gpu="t4"):
        small, medium, large = block(1), block(MIB + 1), block(11 * MIB + 1)
        assert counters() == (512 + MIB + 512 + 11 * MIB + 512, 22 * MIB)
        assert torch.cuda.mem_get_info() == ((15360 - 22) * MIB, 15360 * MIB)
        assert re.search(r"GPU reserved memory\W+22528 KiB", torch.cuda.memory_summary())
        del medium, large
        assert counters() == (512, 22 * MIB)
        torch.cuda.empty_cache()
        assert counters() == (512, 2 * MIB) and torch.cuda.max_memory_reserved() == 22 * MIB
        torch.cuda.reset_peak_memory_stats()
        assert torch.cuda.memory_stats()["requested_bytes.all.peak"] == small.numel()


@pytest.mark.parametrize("cache", [None, "1"])
def test_forward_and_backward_each_take_a_workspace(cache, monkeypatch):
    if cache:
        monkeypatch.setenv("TORCH_CUBLAS_WORKSPACE_CACHE", cache)
    # From 2.15, torch frees it after each product, unless it is asked to keep it.
    kept = WORKSPACE if cache or TORCH_RELEASE < (2, 15) else 0
    with card():
        x = torch.ones(8, 16, device="cuda", requires_grad=True)
        y = x @ x.T
        assert torch.cuda.memory_allocated() == 2 * 512 + kept
        assert torch.cuda.max_memory_allocated() == 2 * 512 + WORKSPACE
        y.sum().backward()
        assert torch.cuda.memory_allocated() == 3 * 512 + 2 * kept


def test_workspaces_follow_card_release_and_variables():
    def sizes(name, release, **variables):
        return tuple(workspaces(PROFILES[name], release, variables))

    assert sizes("a100-40", (2, 8)) == (WORKSPACE, MIB, True)
    assert sizes("h100", (2, 13)) == (32 * MIB, 0, True)
    assert sizes("b200", (2, 9))[0] == WORKSPACE and sizes("b200", (2, 14))[0] == 32 * MIB
    assert sizes("t4", (2, 15), CUBLAS_WORKSPACE_CONFIG=":4096:8") == (32 * MIB, 0, False)
    assert sizes("mi300", (2, 13))[0] == 128 * MIB


def test_host_temporaries_do_not_count():
    with card(gpu_memory="8MiB"):
        image = torch.ones(1, 1, 256, 256, device="cuda", dtype=torch.float64)
        # The CPU unfolds the image into over 50 MiB.
        output = F.conv2d(image, torch.ones_like(image[..., :11, :11]), padding=5)
        assert torch.cuda.max_memory_allocated() == 2 * output.nbytes + 1024


def test_attention_keeps_no_score_matrix():
    with card():
        q = torch.ones(1, 1, 2048, 8, device="cuda", requires_grad=True)
        for dropout in (0.0, 0.1):
            F.scaled_dot_product_attention(q, q, q, dropout_p=dropout).sum().backward()
        assert torch.cuda.max_memory_allocated() < MIB


@pytest.mark.parametrize(
    "overflow",
    [
        lambda x: block(60 * MIB),
        lambda x: torch.cat([x, x]),
        lambda x: x.resize_(60 * MIB),
        lambda x: torch.cat([x, x], out=block(0)),
        lambda x: x[: 2**20, None] * x[: 2**20],
    ],
)
def test_program_recovers_from_running_out_of_memory(overflow):
    with card(gpu_memory="64MiB"):
        x = block(30 * MIB).fill_(1)
        with pytest.raises(torch.OutOfMemoryError, match=r"CUDA out of memory\. Tried to allocate"):
            overflow(x)
        assert counters() == (30 * MIB, 30 * MIB) and torch.cuda.memory_stats()["num_ooms"] == 1
        assert (x + 1).max() == 2


@pytest.mark.parametrize(
    ("size", "told"),
    [
        (8, "2.00 MiB"),
        (3 * MIB, "20.00 MiB"),
        (11 * MIB, "12.00 MiB"),
        (2**61, "more than 1EB memory"),
    ],
)
def test_the_refused_segment_is_told(size, told):
    with card(gpu_memory="64MiB"):
        held = block(64 * MIB)
        with pytest.raises(torch.OutOfMemoryError, match=f"Tried to allocate {told}\\."):
            block(size)
        assert counters()[0] == held.nbytes


def test_convolution_with_a_huge_result():
    with card():
        images = torch.zeros(2, 1, 1024, 1024, device="cuda")
        assert F.conv2d(images, images.new_ones(128, 1, 3, 3), padding=1).nbytes == 2**30


def test_card_may_be_larger_than_the_host():
    with card(gpu="h200"):
        assert block(120 * 2**30)[-1].fill_(3) == 3


def test_memory_fraction_is_enforced():
    with card(gpu_memory="100MiB"), pytest.raises(torch.OutOfMemoryError, match="MiB allowed"):
        torch.cuda.set_per_process_memory_fraction(0.2)
        block(22 * MIB)


def test_allocator_settings_are_read(monkeypatch):
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
    with card():
        kept = block(21 * MIB)
        assert counters() == (kept.nbytes, 40 * MIB)
        del kept
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", "max_split_size_mb:many")
    with pytest.raises(uncuda.ValidationError, match="PYTORCH_CUDA_ALLOC_CONF"):
        uncuda.activate("sim")


@settings(max_examples=25)
@given(st.lists(st.integers(1, 3 * MIB), min_size=1, max_size=12))
def test_results_are_charged_like_fresh_tensors(sizes):
    def charged(make):
        with uncuda.activate("sim"):
            tensors = [make(size) for size in sizes]
            return counters(), len(tensors)

    assert charged(lambda size: torch.ones(size, dtype=torch.uint8).cuda()) == charged(block)


@given(st.integers(1, 1000), st.sampled_from(["GiB", "GB", "G", " gib"]))
def test_sizes(count, unit):
    assert parse_size(f"{count}{unit}") == parse_size(count * 2**30) == count * 2**30


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads Linux's /proc")
def test_host_memory_stays_flat_over_thousands_of_steps(tmp_path):
    source = """
        import torch
        from torch import nn
        model = nn.Sequential(nn.Linear(16, 32), nn.Dropout(), nn.LayerNorm(32), nn.Linear(32, 1))
        optimizer = torch.optim.AdamW(model.cuda().parameters())
        for step in range(5000):
            x = torch.randn(1 + step % 50, 16).pin_memory().cuda()
            optimizer.zero_grad()
            model(x).pow(2).mean().backward()
            optimizer.step()
            if step in (999, 4999):
                print(int(open("/proc/self/statm").read().split()[1]) * 4096)
        """
    early, late = map(int, succeeded(forked("sim", write(tmp_path / "a.py", source))).split())
    assert late - early < 4000 * 100


def test_a_graph_keeps_a_pool_that_others_may_share():
    def captured(pool=None):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool):
            total.copy_(block(30 * MIB).fill_(1)[:9].sum())
        graph.replay()
        torch.cuda.empty_cache()
        return graph, torch.cuda.memory_reserved()

    with card():
        total = torch.zeros((), device="cuda")
        before = torch.cuda.memory_reserved()
        first, one = captured()
        second, shared = captured(first.pool())
        third, apart = captured()
        assert one >= before + 30 * MIB and shared == one and apart == 2 * one - before
        assert total.item() == 9 and torch.cuda.memory_allocated() == 512
        del first, second
        third.reset()
        torch.cuda.empty_cache()
        assert torch.cuda.memory_reserved() == before
