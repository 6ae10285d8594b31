"""Where Ascend differs from CUDA, on the real torch_npu. The mock of CANN is the stand-in."""

import pytest

from support import ROOT, forked, succeeded, write
from uncuda._torch.vendors.allocator_settings import _for_npu


@pytest.fixture
def on_stand_in(tmp_path):
    """Gives what the program printed, and uncuda's notices."""

    def run(source, **variables):
        result = forked("npu", write(tmp_path / "program.py", source), **variables)
        notices = [line for line in result.stderr.splitlines() if line.startswith("uncuda: ")]
        return succeeded(result), notices

    return run


def test_every_operator_takes_channels_last_on_the_stand_in(on_stand_in):
    output, notices = on_stand_in("""
        import re, torch
        x, last = torch.rand(2, 3, 4, 5).cuda(), {"memory_format": torch.channels_last}
        given = {"Tensor": x, "List[int]": x.shape, "int": 3, "number": 1.0}
        given.update(Device=x.device, dtype=x.dtype)
        done = set()
        for schema in torch._C._jit_get_all_schemas():
            namespace, _, name = schema.name.partition("::")
            names = [argument.name for argument in schema.arguments]
            function = getattr(torch.Tensor, name, None) or getattr(torch, name, None)
            if namespace != "aten" or "memory_format" not in names or function is None:
                continue
            if re.fullmatch("_.*|.*is_.*|empty_quantized|resize|resize_as", name):
                continue
            if {"out", "names", "generator", "low"} & {*names} or "Tensor" in schema.overload_name:
                continue
            needed = [a for a in schema.arguments if not a.has_default_value()]
            arguments = [given[a.name if a.name == "dtype" else str(a.type)] for a in needed]
            place = {"device": "cuda"} if name == "empty" else {}
            made = function(*arguments, **last, **place)
            assert made.is_cuda and made.shape == x.shape and made.is_contiguous(), schema
            done.add(name)
        assert torch.equal(x.cpu().to("cuda", **last).half(**last).cpu(), x.cpu().half())
        assert torch.ones(2, 3, 4, 5).contiguous(**last).is_contiguous(**last)
        model = torch.nn.Conv2d(3, 3, 3).cuda().to(**last)
        torch.compile(lambda x: model(x.to(**last)), backend="aot_eager")(x).sum().backward()
        print(*done)
    """)
    assert {"to", "clone", "contiguous", "empty", "rand_like", "resize_"} <= {*output.split()}
    assert len(notices) == 1 and "channels_last" in notices[0]


def test_narrowing_is_said_once_on_the_stand_in(on_stand_in):
    quiet = """
        import torch
        x, scaler = torch.ones(1, device="cuda", requires_grad=True), torch.cuda.amp.GradScaler()
        scaler.scale(x).backward()
        scaler.step(torch.optim.SGD([x]))
        repr(x)
        print(torch.ones(1).double().cuda().to(torch.float64, copy=True).dtype)
    """
    assert on_stand_in(quiet) == ("torch.float64", [])
    output, notices = on_stand_in("""
        import torch
        print(torch.ones(1).cuda().double().dtype, torch.nn.Linear(1, 1).cuda().double().bias.dtype)
    """)
    assert output == "torch.float32 torch.float32"
    assert len(notices) == 1 and "float32 for a cast to float64" in notices[0]


def test_a_float64_parameter_gets_its_gradient_on_the_stand_in(on_stand_in):
    source = """
        import torch
        scale = torch.tensor(2.0, dtype=torch.float64).cuda().requires_grad_()
        (scale * torch.ones(3).cuda()).sum().backward()
        print(scale.grad.dtype, scale.grad.item())
    """
    assert on_stand_in(source) == ("torch.float64 3.0", [])


@pytest.mark.parametrize(
    ("made", "count"),
    [("ones(1).double().cuda()", 1), ("zeros(1, dtype=float, device=0)", 1), ("ones(1).cuda()", 0)],
)
def test_float64_is_named_on_cambricons_stand_in(made, count, tmp_path):
    result = forked("mlu", write(tmp_path / "program.py", f"import torch; print(torch.{made})"))
    assert succeeded(result) and result.stderr.count("float64 tensors in float32") == count


def test_out_of_memory_reads_as_cudas_on_the_stand_in(on_stand_in):
    output, _ = on_stand_in("""
        import pickle, torch
        try:
            torch.empty(1 << 46, device="cuda")
        except torch.cuda.OutOfMemoryError as error:
            (text,) = pickle.loads(pickle.dumps(error)).args
            print(text)
    """)
    assert output.startswith("CUDA out of memory. NPU out of memory. Tried to allocate")


def test_the_vendors_scaler_steps_fused_optimizers_on_the_stand_in(on_stand_in):
    output, _ = on_stand_in("""
        import torch
        weight = torch.ones(2, device="cuda", requires_grad=True)
        optimizer = torch.optim.AdamW([weight], lr=0.5, weight_decay=0, eps=1, fused=True)
        scaler = torch.npu.amp.GradScaler(init_scale=8.0)
        for factor in (1, float("inf")):
            optimizer.zero_grad()
            scaler.scale((weight * factor).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            print(round(weight[0].item(), 4), scaler.get_scale())
    """)
    assert output.startswith("0.75 8.0") and output.endswith("0.75 4.0")


@pytest.mark.parametrize("layer", ["LSTM", "GRU", "RNN"])
def test_packed_sequences_have_torchs_layout_on_the_stand_in(on_stand_in, layer):
    on_stand_in(f"""
        import copy, torch
        from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

        def results(layer, x):
            packed = pack_padded_sequence(x, [3, 4, 1], batch_first=True, enforce_sorted=False)
            output, state = layer(packed)
            padded, lengths = pad_packed_sequence(output, padding_value=7, total_length=6)
            gradient = x.requires_grad and torch.autograd.grad(output.data.square().sum(), x)
            return packed.data, output.data, state, padded, lengths, gradient

        layer, x = torch.nn.{layer}(2, 3, 3, bidirectional=True), torch.randn(3, 5, 2)
        moved = copy.deepcopy(layer).cuda()
        for infers in (False, True):
            x.requires_grad_(not infers)
            with torch.inference_mode(infers):
                actual, expected = results(moved, x.cuda()), results(layer, x)
            torch.testing.assert_close(actual, expected, check_device=False)
    """)


@pytest.mark.parametrize("layer", ["LSTM", "GRU"])
def test_recurrent_layers_keep_their_dropout_on_the_stand_in(on_stand_in, layer):
    on_stand_in(f"""
        import copy, torch
        layer = torch.nn.{layer}(2, 3, 3, batch_first=True, dropout=1, bidirectional=True)
        moved, x = copy.deepcopy(layer).cuda(), torch.randn(4, 5, 2)
        packed = torch.nn.utils.rnn.pack_sequence([x[0], x[1, :2]])
        for given in (x, packed):
            state = layer.eval()(given)[1]
            on_device = torch.utils._pytree.tree_map(torch.Tensor.cuda, state)
            for trains, infers in ((True, False), (True, True), (False, False)):
                with torch.inference_mode(infers):
                    actual = moved.train(trains)(given.cuda(), on_device)
                    expected = layer.train(trains)(given, state)
                torch.testing.assert_close(actual, expected, check_device=False)
    """)


def test_the_older_format_loads_where_asked_on_the_stand_in(on_stand_in):
    output, _ = on_stand_in("""
        import io, torch
        file, layer = io.BytesIO(), torch.nn.Linear(2, 2)
        torch.save([layer, torch.ones(1).cuda()], file, _use_new_zipfile_serialization=False)
        print()
        for where in (None, "cuda", "cpu", {"cpu": "cuda:0"}, lambda storage, _: storage):
            file.seek(0)
            loaded, one = torch.load(file, where, weights_only=False)
            assert torch.equal(loaded.weight.cpu(), layer.weight) and one.item() == 1
            print(loaded.weight.device.type, one.device.type, end=", ")
    """)
    assert output.endswith("\n\ncpu cuda, cuda cuda, cpu cpu, cuda cuda, cpu cpu,")


def test_tf32_sets_hf32_on_the_stand_in(on_stand_in):
    output, _ = on_stand_in("""
        import torch
        show = lambda: print(int(torch.npu.matmul.allow_hf32), int(torch.npu.conv.allow_hf32))
        show()
        torch.backends.cuda.matmul.allow_tf32 = True
        with torch.backends.cudnn.flags(allow_tf32=False):
            show()
        torch.set_float32_matmul_precision("highest")
        show()
        torch.backends.cudnn.allow_tf32 = False
        show()
        torch.backends.cuda.matmul.fp32_precision = "tf32"
        show()
        assert not torch.cuda.is_initialized()
    """)
    assert output.splitlines() == ["0 1", "1 0", "0 1", "0 0", "1 0"]


def test_allocator_settings_reach_the_stand_in(on_stand_in):
    output, _ = on_stand_in("""
        import os, torch
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "backend:native, max_split_size_mb:64"
        torch.ones(1).cuda()
        print(torch.cuda.memory_stats()["max_split_size"] >> 20)
        os.environ["PYTORCH_ALLOC_CONF"] = "max_split_size_mb:64"
        print(os.environ.get("PYTORCH_NPU_ALLOC_CONF"))
    """)
    assert output.split() == ["64", "None"]


def test_expandable_segments_exclude_the_settings_for_splitting():
    assert _for_npu("max_split_size_mb:64,expandable_segments:True") == "expandable_segments:True"


def test_inductor_gives_way_on_the_stand_in(on_stand_in):
    output, notices = on_stand_in("""
        import torch
        x = torch.ones(2, device="cuda", requires_grad=True)
        torch.compile(lambda x: (x * 3).sum(), mode="reduce-overhead")(x).backward()
        print(x.grad.tolist(), torch._dynamo.optimize("inductor")(lambda x: x + 1)(x).tolist())
    """)
    assert output == "[3.0, 3.0] [2.0, 2.0]"
    assert len(notices) == 1 and "triton-ascend" in notices[0]


@pytest.mark.parametrize(("chip", "count"), [("Ascend910B3", 0), ("Ascend910B", 1)])
def test_attention_is_fused_only_on_stand_in_chips_that_can(on_stand_in, chip, count):
    program = """
        import torch, torch_npu
        from flash_attn import flash_attn_func
        calls, fused = [], torch_npu.npu_fusion_attention
        torch_npu.npu_fusion_attention = lambda *a, **k: calls.append(1) or fused(*a, **k)
        q = torch.ones(1, 4, 2, 8).half().cuda()
        assert torch.equal(flash_attn_func(q, q, q).cpu(), q.cpu())
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            flash_attn_func(q, q, q)
        print(len(calls))
    """
    output, notices = on_stand_in(program, STAND_IN_SOC=chip)
    assert int(output) == 1 - count and len(notices) == count


@pytest.mark.parametrize("backend", ["npu", "mps"])
def test_stand_ins_reduce_float64_and_take_gloo(backend):
    output = succeeded(forked(backend, ROOT / "tests/ranks/vendor_collectives.py", ranks=2))
    assert output.count("passed") == 2 and output.count("float64") == 2 * (backend == "npu")
