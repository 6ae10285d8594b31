"""Ways to name a device that a function mode does not see by itself. Both redirects take them."""

import io
import threading
import zipfile

import numpy as np
import pytest
import torch

import uncuda


@pytest.mark.parametrize(
    "expression",
    [
        "torch.ones(1, device=np.int64(0))",
        "torch.ones(1).to(np.int64(0))",
        "torch.ops.aten.to.device(torch.ones(1), 'cuda', torch.float)",
        "torch.ones(1).pin_memory().to('cuda', non_blocking=True)",
        "torch.UntypedStorage(4, device='cuda')",
        "torch.nested.nested_tensor([torch.ones(1)], device='cuda')",
    ],
)
def test_spellings(gpu, expression):
    assert str(eval(expression, {"torch": torch, "np": np}).device) == "cuda:0"


def test_a_custom_operator_makes_tensors(gpu):
    @torch.library.custom_op("function_mode_test::shifted", mutates_args=())
    def shifted(x: torch.Tensor) -> torch.Tensor:
        return x + torch.ones(2, device="cuda")

    assert shifted(torch.ones(2, device="cuda")).tolist() == [2, 2]


class Scripted(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.label, self.place = "DEV0", torch.device("meta")
        self.register_buffer("weight", torch.full((2,), 3.0, device="cpu"))

    def forward(self, x):
        return x.to(self.place) * self.weight, self.label


def archive_from_a_gpu():
    """The names are changed in the pickle, as no activation may be in force here."""
    torch.jit.save(torch.jit.script(Scripted()), saved := io.BytesIO())
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(result := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith("data.pkl"):
                content = content.replace(b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:0")
                content = content.replace(b"meta", b"cuda").replace(b"DEV0", b"cuda")
            copy.writestr(name, content)
    return result.getvalue()


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has no TorchScript")
def test_a_torchscript_archive_from_a_gpu_loads(gpu, tmp_path):
    (path := tmp_path / "model.pt").write_bytes(archive_from_a_gpu())
    for source in (path, io.BytesIO(path.read_bytes())):
        result, label = torch.jit.load(source)(torch.ones(2))
        assert (result.is_cuda, result.tolist(), label) == (True, [3, 3], "cuda")


def test_activation_in_a_worker_reaches_the_main_thread(monkeypatch):
    monkeypatch.setenv("UNCUDA_REDIRECT", "function-mode")
    worker = threading.Thread(target=uncuda.activate, args=["cpu"], kwargs={"quiet": True})
    worker.start()
    worker.join()
    try:
        assert torch.ones(1, device="cuda").is_cuda
    finally:
        uncuda.deactivate()
    assert torch._C._len_torch_function_stack() == 0
