"""The program sees CUDA, and torch sees the truth, eagerly and compiled."""

import copy
import logging
import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import uncuda
from support import as_module

QUERIES = (
    "(torch.cuda.is_available(), torch.cuda.device_count(), x.is_cuda, x.device.type == 'cuda',"
    " 'cuda' in repr(x.device), torch.backends.cudnn.version() == 90000)"
)


def test_view_depends_on_the_calling_package(gpu):
    scope = {"torch": torch, "x": torch.ones(1, device="cuda")}
    for module in ("__main__", "torchmetrics.core", "my.torch"):
        assert as_module(module, QUERIES, **scope) == (True, 1, True, True, True, True)
    for module in ("torch.nn.functional", "torchvision.ops", "uncuda"):
        assert not any(as_module(module, QUERIES, **scope))


def test_standard_library_speaks_for_its_caller(gpu):
    record = logging.makeLogRecord({"msg": "%s", "args": (torch.device("cuda:0"),)})
    assert record.getMessage() == "cuda:0"
    assert "cuda" not in as_module("torch", "record.getMessage()", record=record)


def test_devices_keep_the_spelling_they_were_given(gpu):
    for device, text in [
        (torch.device("cuda"), "cuda"),
        (torch.device("cuda", 1), "cuda:1"),
        (torch.device(type="cuda", index=0), "cuda:0"),
        (torch.device(torch.device("cuda:2")), "cuda:2"),
        (torch.device(0), "cuda:0"),
        (torch.ones(1).cuda().device, "cuda:0"),
        (torch.device("cpu"), "cpu"),
        (torch.device("meta"), "meta"),
    ]:
        assert str(device) == f"{device}" == str(copy.deepcopy(device)) == text
    for bad in ("cuda:", "cuda:-1", "cudas", -1):
        with pytest.raises(RuntimeError):
            torch.device(bad)


def test_pickled_gpu_device_is_cuda_without_uncuda():
    with uncuda.activate("cpu"):
        stored = pickle.dumps([torch.device("cuda:0"), torch.device("cpu")])
    assert list(map(str, pickle.loads(stored))) == ["cuda:0", "cpu"]


def test_hiding_all_gpus_hides_cuda(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    with uncuda.activate("cpu"):
        assert not torch.cuda.is_available() and not torch.ones(1).is_cuda


def test_version_is_shown_to_the_program_alone(gpu):
    assert int(torch.version.cuda.split(".")[0]) >= 12
    assert as_module("torch", "version.cuda", version=torch.version) == vars(torch.version)["cuda"]


def observations(x):
    with torch.autocast("cuda"):
        inside = (torch.is_autocast_enabled(), torch.get_autocast_dtype("cuda"), (x @ x).dtype)
    return (
        x + 1,
        *inside,
        torch.cuda.is_available(),
        torch.cuda.device_count(),
        torch.cuda.is_bf16_supported(),
        torch.cuda.get_device_capability(),
        torch.cuda.get_device_properties(0).major,
        torch.backends.cudnn.is_available(),
        torch.version.cuda,
        torch.cuda._initialized,
        torch.get_device_module().__name__,
        torch.get_device_module(x.device).device_count(),
        x.is_cuda,
        getattr(x, "is_cuda", None),
        isinstance(x, torch.cuda.FloatTensor),
        torch.cuda.get_device_capability(x.device),
        x.device.type,
        x.device.index,
        x.get_device(),
        x.type(),
        x.type(torch.cuda.HalfTensor).dtype,
        str(x.device),
        f"on {x.device}",
        torch.device("cuda").type,
        torch.device("cpu").type,
    )


@pytest.mark.parametrize("backend", ["cpu", "sim"])
def test_compiled_code_sees_what_eager_code_sees(backend):
    with uncuda.activate(backend):
        x = torch.ones(2, 2, device="cuda")
        compiled = torch.compile(observations, fullgraph=True, backend="aot_eager")
        assert compiled(x)[1:] == observations(x)[1:]


def test_a_line_that_runs_often_keeps_its_view(sim):
    """Python rewrites such a line into a quicker one."""
    torch.cuda.init()
    assert all(torch.version.cuda and torch.cuda._initialized for _ in range(100))


def test_compiled_code_survives_the_rest_of_torch_cuda(gpu):
    def step(x):
        side, done = torch.cuda.Stream(), torch.cuda.Event()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side), torch.cuda.nvtx.range("step"):
            y = x.cuda() * 2 + torch.cuda.FloatTensor([1])
        done.record()
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        return y + torch.cuda.current_device()

    assert torch.compile(step, backend="eager")(torch.ones(2)).tolist() == [3, 3]


def test_compiled_answers_do_not_outlive_the_activation():
    compiled = torch.compile(lambda x: x + torch.cuda.is_available(), backend="eager")
    assert compiled(torch.zeros(())) == 0
    with uncuda.activate("cpu"):
        assert compiled(torch.zeros(())) == 1
    assert compiled(torch.zeros(())) == 0


@given(index=st.integers(0, 127), other=st.text().filter(lambda text: "cuda" not in text))
def test_translate_device_string(index, other):
    translate = uncuda.translate_device_string
    assert translate(f"cuda:{index}", "npu") == f"npu:{index}"
    assert translate(f"cuda:{index}", "rocm") == f"cuda:{index}"
    assert translate(f"cuda:{index}", "cpu") == "cpu"
    for unchanged in (other, f"barracuda:{index}", f"cuda/{index}.pt"):
        assert translate(unchanged, "npu") == unchanged
