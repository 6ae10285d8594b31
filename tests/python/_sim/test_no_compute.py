"""What a run without computing knows, makes up and allocates."""

import math
import resource
import sys

import pytest
import shapes
import torch
import torch.nn.functional as F
from torch import nn

import support
import uncuda
from support import ROOT, forked, succeeded
from uncuda._base import log, notes, settings
from uncuda._torch import values

# The first has its memory in a child, and the second's peak depends on its threads' timing.
PROGRAMS = sorted(set(support.PROGRAMS) - {"spawn_child", "worker_threads"})
OPERATORS = [
    *("abs", "arange", "eye", "fft.rfftn", "linalg.svd", "logcumsumexp", "matmul", "sort", "topk"),
    *("native_batch_norm", "native_layer_norm", "log_softmax", "index_put", "cat"),
    *(f"nn.functional.{name}" for name in ("conv2d", "ctc_loss", "embedding_bag", "mse_loss")),
    *(f"nn.functional.{name}" for name in ("hardswish", "pad.reflect", "pixel_shuffle", "unfold")),
]


@pytest.fixture
def assumed(tmp_path, monkeypatch):
    """A run without computing. Gives what has been assumed since it was last asked."""
    seen = 0

    def since():
        nonlocal seen
        found = [note for note in notes.read(tmp_path) if note["kind"] == "assumed"]
        fresh, seen = found[seen:], len(found)
        assert all(note["file"] == note["caller_file"] == __file__ for note in fresh)
        return [note["assumption"] for note in fresh]

    with uncuda.activate(gpu="h100", no_compute=True):
        monkeypatch.setenv(settings.REPORT_FOLDER, str(tmp_path))
        yield since


def unknown(*sizes):
    return torch.ones(1024, 1024, device="cuda").flatten()[: math.prod(sizes)].view(sizes)


def test_programs_have_the_peaks_of_a_computed_run():
    def peaks(name, mode, **variables):
        script = ROOT / "tests" / "programs" / f"{name}.py"
        done = forked("sim", ROOT / "tests/python/_sim/peaks_of.py", mode, script, **variables)
        assert "has no rule" not in done.stderr
        return succeeded(done).splitlines()[-1]

    # A compiled program gets the figures of its eager run.
    computed = {name: peaks(name, "computed", TORCHDYNAMO_DISABLE=1) for name in PROGRAMS}
    assert {name: peaks(name, "skipped") for name in PROGRAMS} == computed
    assert len(set(computed.values())) > len(PROGRAMS) // 2


def test_operators_allocate_as_when_computed():
    assert shapes.differences(OPERATORS) == {}


def test_a_terabyte_costs_the_host_nothing():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with uncuda.activate(gpu_memory="4TiB", no_compute=True):
        allocated = torch.cuda.memory_allocated()
        model = nn.Sequential(nn.Linear(2**19, 2**19, bias=False), nn.Dropout()).bfloat16().cuda()
        assert torch.cuda.memory_allocated() - allocated == 2**39
        model(torch.randn(64, 2**19).bfloat16().pin_memory().cuda()).sum().backward()
        torch.optim.AdamW(model.parameters()).step()
        assert torch.cuda.max_memory_allocated() - allocated > 4 * 2**39
        assert model[0].weight.detach().float().cpu().numpy()[5, 7] > 0
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 2**19


def test_masks_labels_and_lengths_stay_exact(assumed):
    tokens = torch.arange(64 * 4096).view(64, 4096).cuda()
    mask = tokens % 4096 < 1000
    assert mask.sum(1).cumsum(0)[-1].item() == 64000 and not mask.all()
    assert torch.randn(64, 4096, 512, device="cuda")[mask].shape == (64000, 512)
    assert tokens.masked_select(mask)[-1] == 63 * 4096 + 999
    data = torch.from_numpy(pytest.importorskip("numpy").arange(2**20, dtype="float32"))
    assert data[torch.tensor([3, 2**19])].tolist() == [3, 2**19]
    assert (1 - mask.half()).sum(1, dtype=torch.float32).max() == 3096 and data.max() == 2**20 - 1
    assert (torch.ones(4, 8).cuda() @ torch.ones(8, 2).cuda()).sum() == 64
    assert assumed() == []


def test_small_arguments_may_give_a_large_result(assumed):
    column = torch.ones(2**16, 1, device="cuda")
    results = column @ column.T, torch.eye(2**16), torch.arange(2**32, device="cuda")
    assert [values.is_unknown(x) and x.nbytes for x in results] == [2**34, 2**34, 2**35]


def test_overwriting_makes_a_tensor_known_again(assumed):
    total = torch.zeros(2, device="cuda")
    total[0] += unknown(8).sum()
    total[1] = 3
    assert values.is_unknown(total) and values.is_unknown(total.cpu())
    assert not values.is_unknown(total.zero_())


def test_unknown_values_keep_a_program_on_its_way(assumed):
    x = unknown(1024, 1024)
    assert not x.isnan().any()
    assert assumed() == ["took an unknown condition as false"]
    assert x.isfinite().all() and (x != 7).sum() == x.numel() and torch.equal(x, x.clone())
    loss = (x.mean() - x.mean()).log() / 0
    assert math.isfinite(math.exp(-loss.item())) and math.isfinite(float(f"{loss:.3f}"))
    assert assumed()[-1].startswith("read an unknown number as")
    assert x[0, :3].tolist() == [1, 1, 1]
    assert assumed() == ["read unknown values as made-up ones"]
    assert torch.distributions.Categorical(logits=x).sample().max() < 1024
    assert torch.linalg.cholesky(x[:8, :8]).shape == (8, 8)


def test_shapes_that_depend_on_unknown_values_take_their_upper_bound(assumed):
    for x in unknown(10, 10), unknown(1024, 1024):
        count = x.numel()
        assert x[x < 0].shape == x.masked_select(x > 5).shape == x.unique().shape == (count,)
        assert (x < 0).nonzero().shape == (count, 2)
        x[x < 0] = x[x < 0] * 2
    assert assumed()[:2] == ["gave index its largest result", "gave nonzero its largest result"]


@pytest.mark.parametrize("tokens", [16, 8192])
def test_experts_share_tokens_evenly(assumed, tokens):
    chosen = unknown(tokens, 8).softmax(-1).topk(2).indices
    assert (chosen[:, 0] != chosen[:, 1]).all()
    shares = [len(torch.where(mask)[0]) for mask in F.one_hot(chosen, 8).permute(2, 1, 0)]
    counted = torch.histc(chosen.float(), 8, 0, 7).tolist(), chosen.flatten().bincount().tolist()
    assert shares == counted[0] == counted[1] == [tokens // 4] * 8


def test_so_they_do_where_the_routing_mask_is_too_large_to_compute(assumed):
    chosen = torch.randn(32768, 128, device="cuda").topk(8).indices
    masks = F.one_hot(chosen, 128).permute(2, 1, 0)
    assert masks.sum((1, 2)).tolist() == [2048] * 128
    assert len(torch.where(masks[5])[0]) == 2048


def test_what_a_skipped_operator_writes_on_the_side_is_unknown(assumed):
    norm = nn.BatchNorm1d(1024).cuda()
    norm.eval()(unknown(1024, 1024))
    assert not values.is_unknown(norm.running_mean)
    norm.train()(unknown(1024, 1024))
    assert values.is_unknown(norm.running_mean) and not values.have_reached_foreign_memory()
    torch.from_numpy(torch.zeros(8).numpy()).copy_(unknown(8))
    assert values.have_reached_foreign_memory()


def test_a_loaders_batches_stay_known_or_unknown(assumed):
    samples = [(torch.ones(3, 224, 224) / 255, label) for label in (7, 9)]
    images, labels = next(iter(torch.utils.data.DataLoader(samples, 2, num_workers=1)))
    assert values.is_unknown(images) and labels.tolist() == [7, 9] and assumed() == []


def test_an_interruption_reaches_the_program(assumed, monkeypatch):
    def interrupt(*args, **kwargs):
        monkeypatch.undo()
        raise KeyboardInterrupt

    number = unknown(1)
    monkeypatch.setattr(notes, "note", interrupt)
    with pytest.raises(KeyboardInterrupt):
        number.item()
    library = torch.library.Library("interrupted", "DEF")
    calls = []

    def rule(x):
        calls.append(x)
        return x.clone() if len(calls) > 1 else sys.exit(3)

    library.impl(library.define("copy(Tensor x) -> Tensor"), rule, "Meta")
    with pytest.raises(SystemExit):
        torch.ops.interrupted.copy(unknown(1024, 1024))


def test_a_sample_of_an_unknown_selection_has_its_real_size(assumed):
    candidates = torch.where(unknown(2000) >= 2)[0]
    sampled = torch.zeros(2000, dtype=torch.bool, device="cuda")
    sampled[candidates[torch.randperm(len(candidates))[:256]]] = True
    assert len(sampled.nonzero()) == 256


def test_drawing_until_the_numbers_are_in_bounds_ends(assumed):
    weight = nn.init.trunc_normal_(torch.empty(1024, 1024), std=0.02, a=-0.04, b=0.04)
    assert values.is_unknown(weight)


def test_sparse_tensors_stay_sparse(assumed):
    table = nn.Embedding(2**20, 64, sparse=True).cuda()
    table(torch.arange(4096).cuda()).sum().backward()
    assert table.weight.grad.is_sparse and table.weight.grad.coalesce()._nnz() == 4096


def test_no_chosen_token_is_a_special_one(assumed):
    logits = unknown(4, 32000)
    beams = logits.view(1, -1).topk(8).indices % 32000
    for tokens in logits.argmax(-1), logits.softmax(-1).multinomial(1), beams:
        assert 1000 < tokens.min() <= tokens.max() < 31000


def test_the_gradient_scaler_finds_no_overflow(assumed):
    model = nn.Sequential(nn.Linear(1024, 1024), nn.Linear(1024, 2)).cuda()
    optimizer, scaler = torch.optim.Adam(model.parameters()), torch.amp.GradScaler()
    for _ in range(3):
        with torch.autocast("cuda"):
            loss = model(unknown(2, 1024)).sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert scaler.get_scale() == 65536 and optimizer.state[model[0].weight]["step"] == 3


def test_mistakes_are_still_errors(assumed):
    x = unknown(1024, 1024)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        x @ x[:5]
    with pytest.raises(RuntimeError, match="must match the size"):
        x.add_(x[:, :5])
    with pytest.raises(RuntimeError, match="same dtype"):
        x @ x.half()
    with pytest.raises(RuntimeError, match="same device"):
        x + x.cpu()
    with pytest.raises(IndexError):
        torch.arange(4).cuda()[torch.tensor([9])]
    with pytest.raises(torch.OutOfMemoryError):
        x.repeat(1024, 1024)


def test_an_operator_without_a_rule_is_computed_and_named(assumed, monkeypatch):
    said = []
    monkeypatch.setattr(log, "warn_once", said.append)
    library = torch.library.Library("ruleless", "DEF")
    library.impl(library.define("halve(Tensor x) -> Tensor"), lambda x: x[::2].clone(), "CPU")
    half = torch.ops.ruleless.halve(torch.randn(2**21, device="cuda"))
    assert half.shape == (2**20,) and values.is_unknown(half)
    assert said[0].startswith("ruleless::halve has no rule")


def test_flex_attention_is_fused_once_the_program_compiles(assumed):
    from torch.nn.attention.flex_attention import flex_attention

    q = torch.randn(1, 8, 2**15, 64, device="cuda", requires_grad=True)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    torch.compile(flex_attention)(q, q, q).sum().backward()
    assert q.grad.shape == q.shape
    assert torch.cuda.max_memory_allocated() - before < 8 * q.nbytes


def test_computing_comes_back_at_deactivation():
    with uncuda.activate(no_compute=True):
        assert values.is_unknown(torch.ones(2**20) * 2)
    assert (torch.ones(2**20) * 2).sum() == 2**21


def test_past_the_cards_memory():
    with uncuda.activate(gpu_memory="1GiB", past_oom=True, quiet=True):
        reserved = torch.cuda.memory_reserved()
        torch.empty(2**29, dtype=torch.uint8, device="cuda")
        kept = torch.empty(2**31, dtype=torch.uint8, device="cuda")
        # The cache was released first.
        assert torch.cuda.memory_reserved() - reserved == kept.nbytes
