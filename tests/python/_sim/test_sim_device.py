"""To the program, the virtual GPU is CUDA."""

import copy
import io
import json
import pickle
import pickletools
import zipfile

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import uncuda
from support import python, run, succeeded, write


def test_printed_forms_name_cuda(sim):
    x = torch.ones(1, device="cuda:1")
    assert repr(x) == "tensor([1.], device='cuda:1')"
    assert repr(x.device) == "device(type='cuda', index=1)"
    assert (x.type(), x.cpu().type()) == ("torch.cuda.FloatTensor", "torch.FloatTensor")
    assert x.untyped_storage().is_cuda and not x.cpu().is_cuda


def test_current_device_places_new_tensors(sim):
    with torch.cuda.device(1):
        x = torch.ones(2).cuda()
        assert x.get_device() == torch.randn(1, device="cuda").get_device() == 1
    assert (x * 2).get_device() == torch.zeros_like(x).get_device() == 1
    with torch.cuda.device_of(x):
        assert torch.cuda.current_device() == 1
    assert x.cuda().get_device() == torch.cuda.current_device() == 0


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x + x.cuda(1), "cuda:0 and cuda:1"),
        (lambda x: x.cpu().add_(x), "same device"),
        (lambda x: torch.add(x, x, out=x.cpu()), "same device"),
        (lambda x: x.cpu()[x.long()], "same device"),
        (lambda x: F.embedding(x.long().cpu(), x), "same device"),
        (lambda x: nn.Linear(2, 2)(x), "same device"),
        (lambda x: F.conv1d(x, torch.ones(1, 2, 1)), "same device"),
        (lambda x: x.set_(x.cpu()), "device"),
        (lambda x: x.cuda(2), "invalid device ordinal"),
        (lambda x: torch.cuda.set_device(2), "invalid device ordinal"),
        (lambda x: x.normal_(generator=torch.Generator()), "Expected a 'cuda' device type"),
        (lambda x: x.pin_memory(), "cannot pin"),
    ],
)
def test_mistakes_raise_as_on_a_gpu(sim, mistake, message):
    with pytest.raises(RuntimeError, match=message):
        mistake(torch.ones(2, 2, device="cuda"))


def test_saved_best_weights_do_not_follow_training(sim):
    model = nn.Linear(2, 2).cuda()
    best = {name: value.cpu() for name, value in model.state_dict().items()}
    nn.init.zeros_(model.weight)
    assert best["weight"].abs().sum() > 0


def test_moving_a_module_keeps_its_parameters(sim):
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[1].weight = weight = model[0].weight
    assert model.cuda()[1].weight is weight and weight.is_cuda
    assert model.cpu()[0].weight is weight and not weight.is_cuda


def test_views_resizes_and_outputs_keep_their_aliases(sim):
    base = torch.arange(4.0, device="cuda")
    view = base[2:]
    base.resize_(1000)[3] = 9
    assert view.tolist() == [2, 9]
    out = torch.empty(0, device="cuda")
    assert torch.mul(view, 2, out=out) is out and out.tolist() == [4, 18]
    values, indices = torch.sort(out, descending=True, out=(view, out.long()))
    assert values is view and base[2] == 18 and indices.tolist() == [1, 0]
    base.untyped_storage().resize_(16)
    assert view.tolist() == [18, 4]
    lazy = torch._lazy_clone(view)
    lazy += 1
    assert (view.tolist(), lazy.tolist()) == ([18, 4], [19, 5])


def test_checkpoint_is_cudas_and_loads_without_uncuda(sim, tmp_path):
    path = tmp_path / "model.pt"
    torch.save({"w": torch.ones(2, device="cuda:1"), "rng": torch.cuda.get_rng_state()}, path)
    pickled = zipfile.ZipFile(path).read("model/data.pkl")
    words = {word for _, word, _ in pickletools.genops(pickled) if isinstance(word, str)}
    assert "cuda:1" in words and not any("sim" in word or "uncuda" in word for word in words)
    assert torch.load(path, map_location={"cuda:1": "cuda:0"})["w"].get_device() == 0
    source = f"import torch; c = torch.load({str(path)!r}, 'cpu'); print(c['w'], len(c['rng']))"
    assert succeeded(python(source)) == "tensor([1., 1.]) 16"
    legacy = io.BytesIO()
    torch.save(torch.ones(2).cuda(), legacy, _use_new_zipfile_serialization=False)
    assert torch.load(io.BytesIO(legacy.getvalue()), weights_only=False).cpu().tolist() == [1, 1]


def test_each_device_has_its_own_random_stream(sim):
    torch.manual_seed(3)
    first = F.dropout(torch.ones(99, device="cuda:0")).cpu()
    torch.manual_seed(3)
    host, other = torch.rand(99), torch.rand(99, device="cuda:1").cpu()
    assert torch.equal(F.dropout(torch.ones(99, device="cuda:0")).cpu(), first)
    assert not torch.equal(host, other) and 20 < first.count_nonzero() < 80
    assert torch.cuda.default_generators[1].get_offset() == 4


def gradients_on(device, module, *inputs, **options):
    module = copy.deepcopy(module).to(device)
    output = module(*(x.to(device) for x in inputs), **options)
    output = output[0] if isinstance(output, tuple) else output
    output.sin().sum().backward()
    return [output.cpu(), *(p.grad.cpu().to_dense() for p in module.parameters())]


@pytest.mark.parametrize(
    ("module", "make_input"),
    [
        (nn.GRU(4, 5, 2, bidirectional=True), lambda: torch.randn(3, 2, 4)),
        (nn.LSTM(4, 5, bias=False, proj_size=3), lambda: torch.randn(3, 2, 4)),
        (nn.RNN(4, 5), lambda: torch.randn(3, 2, 4)),
        (nn.Embedding(9, 3, sparse=True), lambda: torch.tensor([1, 4, 1])),
        (nn.TransformerEncoderLayer(8, 2, 8, dropout=0), lambda: torch.randn(3, 2, 8)),
    ],
)
def test_modules_match_the_cpu(sim, module, make_input):
    for parameter in module.parameters():
        nn.init.uniform_(parameter, -0.5, 0.5)
    x = make_input()
    torch.testing.assert_close(gradients_on("cuda:1", module, x), gradients_on("cpu", module, x))


def test_padded_transformer_inference_uses_nested_tensors(sim):
    layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
    encoder, x = nn.TransformerEncoder(layer, 2).eval(), torch.randn(2, 4, 8)
    padding = torch.tensor([[False] * 4, [False, False, True, True]])
    with torch.no_grad():
        expected = encoder(x, src_key_padding_mask=padding)
        actual = encoder.cuda()(x.cuda(), src_key_padding_mask=padding.cuda())
    torch.testing.assert_close(actual.cpu(), expected)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_sparse_tensors(sim, layout):
    dense = torch.tensor([[0.0, 2], [3, 0]])
    for sparse in (dense.to_sparse(layout=layout).cuda(1), dense.cuda(1).to_sparse(layout=layout)):
        assert sparse.is_cuda and sparse.values().get_device() == 1
        assert torch.equal((sparse @ dense.cuda(1)).cpu(), dense @ dense)
        sparse.values().add_(0.5)
        sparse.mul_(2)
        assert sparse.cpu().to_dense().tolist() == [[0, 5], [7, 0]]


def test_sparse_adam_trains(sim):
    table = nn.Embedding(5, 2, sparse=True).cuda()
    before, optimizer = table.weight.detach().clone(), torch.optim.SparseAdam(table.parameters())
    for _ in range(2):
        table(torch.tensor([1, 1], device="cuda")).sum().backward()
        optimizer.step()
    assert (table.weight != before).any(1).tolist() == [False, True, False, False, False]


def test_quantized_tensors(sim):
    quantized = torch.quantize_per_tensor(torch.tensor([0.5, 1.0]).cuda(), 0.5, 0, torch.quint8)
    assert quantized.is_cuda and quantized.dequantize().tolist() == [0.5, 1.0]


@pytest.mark.parametrize("causal", [False, True])
def test_attention_with_dropout_has_the_gradients_of_its_own_mask(sim, causal):
    inputs = [torch.randn(2, 2, 3, 4, device="cuda", requires_grad=True) for _ in range(2)]
    bias = None if causal else torch.randn(2, 1, 3, 3, device="cuda", requires_grad=True)
    inputs += [] if causal else [bias]
    # With the identity as values, the output is the weights after dropout.
    identity = torch.eye(3, device="cuda").expand(2, 2, 3, 3).requires_grad_()
    torch.manual_seed(1)
    actual = F.scaled_dot_product_attention(*inputs[:2], identity, bias, 0.4, causal)
    future = torch.ones(3, 3, device="cuda").triu(1) * -1e30
    weights = (inputs[0] @ inputs[1].mT / 2 + (future if causal else bias)).softmax(-1)
    expected = (weights * (actual != 0) / 0.6) @ identity
    assert 0 < actual.count_nonzero() < weights.count_nonzero()
    torch.testing.assert_close(actual, expected)
    upstream, inputs = torch.randn_like(actual), [*inputs, identity]
    torch.testing.assert_close(
        torch.autograd.grad(actual, inputs, upstream),
        torch.autograd.grad(expected, inputs, upstream),
    )


def test_half_operators_that_the_cpu_lacks(sim):
    x = torch.randn(1, 2, 4, 4, 4, device="cuda").half().requires_grad_()
    pooled = F.avg_pool3d(x, 2)
    pooled.sum().backward()
    assert torch.equal(pooled, F.avg_pool3d(x.float(), 2).half()) and x.grad.unique() == 0.125


def test_autocast_leaves_the_host_alone_and_refuses_bce(sim):
    x = torch.full((2, 2), 0.5)
    with torch.autocast("cuda"):
        assert (x @ x).dtype == torch.float32 and (x.cuda() @ x.cuda()).dtype == torch.float16
        assert F.layer_norm(x.cuda().half(), (2,)).dtype == torch.float32
        image, ones = torch.ones(1, 1, 2, 2, device="cuda"), (1, 1)
        convolved = torch.cudnn_convolution(image, image, ones, ones, ones, 1, False, False, False)
        assert convolved.dtype is torch.float16
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            F.binary_cross_entropy(x.cuda(), x.cuda())


def test_another_librarys_cpu_operator_runs(sim):
    @torch.library.custom_op("uncuda_tests::via_numpy", mutates_args=(), device_types="cpu")
    def via_numpy(x: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(x.numpy() * 2)

    result = via_numpy(torch.ones(2, device="cuda:1"))
    assert result.get_device() == 1 and result.tolist() == [2, 2]


def test_torchvision_operators(sim):
    ops = pytest.importorskip("torchvision.ops")
    boxes, scores = torch.tensor([[0.0, 0, 4, 4], [0, 0, 4, 5]]), torch.tensor([0.2, 0.9])
    with torch.autocast("cuda"):
        assert ops.nms(boxes.cuda().half(), scores.cuda(), 0.5).tolist() == [1]
    pool, image = ops.RoIAlign(2, 1.0, 2), torch.randn(1, 2, 6, 6, requires_grad=True)
    outputs = pool(image.cuda(), [boxes.cuda()]).cpu(), pool(image, [boxes])
    torch.testing.assert_close(*[(y, torch.autograd.grad(y.sum(), image)) for y in outputs])


def test_data_parallel_over_two_devices(sim):
    module, x = nn.Linear(3, 2), torch.randn(5, 3)
    parallel = nn.DataParallel(module)
    torch.testing.assert_close(gradients_on("cuda", parallel, x), gradients_on("cpu", module, x))


def test_capture_refuses_to_read_back(sim):
    x = torch.ones(1, device="cuda")
    with pytest.raises(RuntimeError, match="capturing"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        x.item()


def test_default_tensor_type_is_undone():
    with uncuda.activate("sim"):
        torch.set_default_tensor_type(torch.cuda.FloatTensor)
        assert torch.Tensor(2).is_cuda and nn.Linear(1, 1).weight.is_cuda
    assert torch.Tensor(2).is_cpu and torch.ones(1).is_cpu


def test_inactive_device_reports_itself_unavailable():
    with uncuda.activate("sim"):
        x = torch.ones(2, device="cuda", requires_grad=True)
        assert uncuda.detect_backends() == (uncuda.Backend.CPU,)
    assert not torch.accelerator.is_available() and torch.accelerator.device_count() == 0
    assert x.cpu().tolist() == [1, 1]


def test_inductor_trains_as_eager_mode_does(sim):
    def train(compile_):
        torch.manual_seed(0)
        layers = nn.Conv1d(2, 4, 1), nn.BatchNorm1d(4), nn.GELU(), nn.Flatten(), nn.Linear(12, 1)
        model = nn.Sequential(*layers).cuda(1)
        forward, optimizer = compile_(model), torch.optim.SGD(model.parameters(), lr=0.1)
        for batch in (4, 5, 6):
            loss = forward(torch.randn(batch, 2, 3, device="cuda:1")).pow(2).mean()
            assert loss.get_device() == 1
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return model.state_dict()

    torch.testing.assert_close(train(torch.compile), train(lambda model: model))


def test_inductor_runs_attention_with_dropout(sim):
    """The CPU has no such kernel, and heads that are split off are not contiguous."""

    def attend(packed, values, bias):
        query, key = packed.transpose(1, 2).chunk(2, -1)
        return F.scaled_dot_product_attention(query, key, values, bias, 0.4)

    packed = torch.randn(2, 5, 3, 8, device="cuda", requires_grad=True)
    bias = torch.randn(5, 5, device="cuda", requires_grad=True)
    # With the identity as values, the output is the weights after dropout.
    identity = torch.eye(5, device="cuda").repeat(2, 3, 1, 1)
    compiled = torch.compile(attend, fullgraph=True)
    actual = compiled(packed, identity, bias)
    query, key = packed.transpose(1, 2).chunk(2, -1)
    expected = (query @ key.mT / 2 + bias).softmax(-1) * (actual != 0) / 0.6
    torch.testing.assert_close(actual, expected)
    assert 0.2 < (actual == 0).float().mean() < 0.6
    upstream = torch.randn_like(actual)
    torch.testing.assert_close(
        *(torch.autograd.grad(result, [packed, bias], upstream) for result in (actual, expected))
    )
    assert not torch.equal(compiled(packed, identity, bias), actual)


def test_inductor_follows_cudas_autocast_generator_and_transfers(sim):
    @torch.compile(fullgraph=True)
    def step(x, host):
        with torch.autocast("cuda"):
            product = x @ x
        return product, torch.rand_like(x), x.cpu(), host.cuda()

    x, host = torch.ones(2, 2, device="cuda"), torch.ones(2)
    torch.manual_seed(0)
    host_state = torch.get_rng_state()
    product, noise, fetched, sent = step(x, host)
    assert product.dtype == torch.float16 and torch.equal(torch.get_rng_state(), host_state)
    assert not torch.equal(step(x, host)[1], noise)
    torch.cuda.manual_seed(0)
    assert torch.equal(step(x, host)[1], noise)
    fetched += 1
    sent += 1
    assert sent.is_cuda and not fetched.is_cuda and x.sum() == 4 and host.sum() == 2


def test_tensors_sent_to_another_process_share_their_memory(tmp_path):
    script = write(
        tmp_path / "share.py",
        """
        import torch, torch.multiprocessing as mp

        def work(rank, view):
            assert view.get_device() == 1
            view += 1

        if __name__ == "__main__":
            x = torch.zeros(3, device="cuda:1")
            mp.spawn(work, args=(x[1:],))
            print((x * 2).tolist())
        """,
    )
    source = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    assert succeeded(run(source, "--gpus", "2")) == "[0.0, 2.0, 2.0]"


@pytest.mark.parametrize(
    ("listed", "count"), [("1,3", 2), ("2", 1), ("", 0), ("0,9,1", 1), ("-1", 0), ("1,1", 0)]
)
def test_cuda_visible_devices(monkeypatch, listed, count):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    with uncuda.activate(gpus=4):
        assert (torch.cuda.device_count(), torch.cuda.is_available()) == (count, count > 0)


def test_variables_count_until_the_device_is_first_used(monkeypatch):
    with uncuda.activate(gpus=4):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
        torch.ones(1, device="cuda")
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
        assert torch.cuda.device_count() == 2


def test_options_reach_the_program():
    source = """
        import json, torch
        card = torch.cuda.get_device_properties(2)
        print(json.dumps([card.name, card.major, card.minor, card.total_memory >> 20]))
        """
    described = json.loads(succeeded(run(source, "--gpus=3", "--gpu", "T4")))
    assert described == ["Tesla T4 (virtual)", 7, 5, 15360]


@pytest.mark.parametrize(
    "options",
    [
        {"gpu": "gtx9"},
        {"gpus": 0},
        {"gpus": "two"},
        {"gpu_memory": "24"},
        {"gpu_memory": "-1GiB"},
        {"gpu_memory": "1e999"},
        {"backend": "cpu", "gpus": 2},
    ],
)
def test_bad_options(options):
    with pytest.raises(uncuda.ValidationError):
        uncuda.activate(**options)


def test_foreach_updates_are_noticed_by_autograd(sim):
    y = torch.ones(2, device="cuda", requires_grad=True) * 1
    loss = (y * y).sum()
    with torch.no_grad():
        torch._foreach_add_([y], 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_kernels_that_differ_from_the_cpus(sim):
    table = nn.Embedding(2, 2).cuda().bfloat16()
    table(torch.zeros(4096, dtype=torch.long, device="cuda")).sum().backward()
    assert table.weight.grad[0, 0] == 4096
    assert torch.histc(torch.tensor([0, 2, 2]).cuda(), 3, 0, 2).tolist() == [1, 0, 2]


def test_reading_a_tensor_follows_later_changes(sim):
    x = torch.arange(4.0, device="cuda")
    assert (x + x).tolist() == [0, 2, 4, 6]
    assert (x.view(torch.int32) * 0).dtype == torch.int32 and (x[1:] + 1).tolist() == [2, 3, 4]
    x.resize_(2**20).fill_(1).resize_(4)
    assert (x + x).tolist() == [2] * 4
    x.untyped_storage().resize_(64)
    assert (x.fill_(3) + x).tolist() == [6] * 4


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has no TorchScript")
def test_archives_load_without_uncuda(sim, tmp_path):
    class Shift(nn.Linear):
        def forward(self, x):
            return x @ self.weight + torch.ones(2, device="cuda:0")

    model, x = Shift(2, 2).cuda(), torch.ones(2, device="cuda")
    torch.jit.trace(model, x).save(tmp_path / "traced.pt")
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "exported.pt2")
    assert torch.equal(torch.jit.load(tmp_path / "traced.pt")(x), model(x))
    succeeded(python("import torch; torch.jit.load('traced.pt', 'cpu')", cwd=tmp_path))
    for name in ("traced.pt", "exported.pt2"):
        archive = zipfile.ZipFile(tmp_path / name)
        text = b"".join(map(archive.read, archive.namelist()))
        assert b"cuda" in text and b'"sim' not in text and b"sim:0" not in text


def test_generic_streams_take_cudas_events(sim):
    stream, event = torch.Stream("cuda"), torch.cuda.Event(enable_timing=True)
    assert isinstance(event, torch.Event)
    event.record()
    stream.wait_event(event)
    sent = pickle.loads(pickle.dumps(event))
    assert event.device == torch.device("cuda", 0) and event.elapsed_time(sent) == 0


def test_wrong_indices_are_refused_in_cudas_words(sim):
    with pytest.raises(RuntimeError, match=r"indices should be either .* tensor \(cpu\)"):
        torch.ones(2)[torch.tensor([0], device="cuda")]
    with pytest.raises(RuntimeError, match="value 9 is out of index range"):
        torch.cuda.current_stream(9)
