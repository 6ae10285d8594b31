"""Under `strict`, blocks lie where a card would have them, if the program can tell."""

import pickle
from multiprocessing.reduction import ForkingPickler

import pytest
import torch
from torch import nn

import uncuda


@pytest.fixture
def strict():
    with uncuda.activate(strict=True, quiet=True):
        yield


def capture(body, pool=None):
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), pool=pool):
        results = body()
    return graph, results


@pytest.mark.parametrize(("is_strict", "is_shared"), [(True, True), (True, False), (False, True)])
def test_graphs_that_share_a_pool_must_keep_their_order(is_strict, is_shared):
    with uncuda.activate(strict=is_strict, quiet=True):
        pool, x = torch.cuda.graph_pool_handle() if is_shared else None, torch.ones(4).cuda()
        first, handed_on = capture(lambda: [x + 1], pool)
        second, doubled = capture(lambda: handed_on.pop() * 2, pool)
        third, other = capture(lambda: x + 9, pool)
        for graph in (first, second, third):
            graph.replay()
        assert (doubled[0], other[0]) == (4, 10)
        for graph in (first, third, second):
            graph.replay()
        assert doubled[0] == (20 if is_strict and is_shared else 4)


def test_a_replay_follows_results_that_grow_or_are_shared(strict):
    x = torch.ones(4).cuda()

    def body():
        grown = torch.add(x.exp().log(), 1, out=x.new_empty(0))
        return (grown * 2).resize_(1000)[:4] + 1

    graph, result = capture(body)
    received = pickle.loads(ForkingPickler.dumps(result))
    x.zero_()
    graph.replay()
    assert result.tolist() == received.tolist() == [3] * 4


def test_graphed_callables_keep_to_what_was_captured(strict):
    layer, factors = nn.Linear(3, 3).cuda(), [2]
    x = torch.rand(2, 3, device="cuda", requires_grad=True)
    (expected,) = torch.autograd.grad((layer(x) * 2).square().sum(), x)
    sample = torch.ones_like(x, requires_grad=True)
    graphed = torch.cuda.make_graphed_callables(lambda it: layer(it) * factors[0], (sample,))
    factors[0] = 5
    torch.testing.assert_close(torch.autograd.grad(graphed(x).square().sum(), x)[0], expected)
    with pytest.raises(RuntimeError, match="must match the size"):
        graphed(torch.ones(5, 3, device="cuda"))


def test_a_history_has_the_addresses_of_tensors(strict):
    torch.cuda.memory._record_memory_history(stacks="python")
    empty = torch.empty(300, device="cuda")
    tensors = [empty, torch.arange(5).cuda() * 2, torch.ones(1).cuda().resize_(2**19)]
    snapshot = torch.cuda.memory._snapshot()
    blocks = [block for segment in snapshot["segments"] for block in segment["blocks"]]
    sizes = {block["address"]: block["requested_size"] for block in blocks}
    assert [sizes[each.data_ptr()] for each in tensors] == [each.nbytes for each in tensors]
    assert empty.data_ptr() in [entry["addr"] for entry in snapshot["device_traces"][0]]
    assert tensors[1].tolist() == [0, 2, 4, 6, 8] and tensors[2][0] == 1
