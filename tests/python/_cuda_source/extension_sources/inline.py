"""Builds inline.cu in the folder that is given, and tries it on two GPUs."""

import sys
from pathlib import Path

import pytest
import torch
from torch.utils.cpp_extension import load_inline

import uncuda
from uncuda._torch import values

LESS_GARBAGE_COLLECTION = "--param=ggc-min-heapsize=3000000"
BINDINGS = """
torch::Tensor row_sums(torch::Tensor x);
void count_unchecked(torch::Tensor x, int threads);
void count_nowhere();
int64_t stream_id();
std::vector<int64_t> card(int device);

torch::Tensor checked_sums(torch::Tensor x) {
  TORCH_CHECK(x.type().is_cuda() && torch::cuda::is_available(), "x must be a CUDA tensor");
  torch::cuda::synchronize();
  return row_sums(x);
}
"""
module = load_inline(
    "inline",
    BINDINGS,
    Path(__file__).with_suffix(".cu").read_text(),
    functions=["checked_sums", "count_unchecked", "count_nowhere", "stream_id", "card"],
    extra_cflags=[LESS_GARBAGE_COLLECTION],
    extra_cuda_cflags=["-O2", "--use_fast_math", "-Xcompiler", LESS_GARBAGE_COLLECTION],
    build_directory=sys.argv[1],
    verbose=True,
)

for dtype in (torch.float32, torch.float64, torch.float16, torch.bfloat16):
    x = torch.randint(-2, 3, (5, 77), device="cuda:1").to(dtype)
    before = torch.cuda.memory_allocated(1)
    sums = module.checked_sums(x)
    assert torch.cuda.memory_allocated(1) == before + 512
    assert sums.device == x.device
    assert torch.equal(sums, x.abs().sum(1))
    del sums
with pytest.raises(RuntimeError, match="must be a CUDA tensor"):
    module.checked_sums(torch.ones(2, 2))
with pytest.raises(RuntimeError, match="invalid configuration"):
    module.checked_sums(torch.ones(0, 2, device="cuda"))

card = torch.cuda.get_device_properties(0)
figures = [card.total_memory, card.multi_processor_count, card.memory_clock_rate, card.pci_bus_id]
assert module.card(0) == figures

stream = torch.cuda.Stream()
with torch.cuda.stream(stream):
    assert module.stream_id() == stream.stream_id != 0

x = torch.zeros(3, device="cuda")
module.count_unchecked(x, 2000)
with pytest.raises(RuntimeError, match="invalid configuration"):
    x.cpu()
module.count_unchecked(x, 2)
assert x.tolist() == [0, 1, 2]
for next_call in (x.cpu, x[0].item, torch.cuda.synchronize):
    module.count_unchecked(torch.zeros(100, device="cuda"), 1)
    with pytest.raises(RuntimeError, match=r"assert triggered\n.*thread: .0,0,0. .*n < 100"):
        next_call()
with pytest.raises(RuntimeError, match=r"illegal memory access.*\n.*count_kernel.*null pointer"):
    module.count_nowhere()

halves = torch.ones(2, device="cuda", dtype=torch.half)
with torch.autocast("cuda"):
    assert torch.ops.inline.in_float(halves).dtype == torch.float
assert torch.ops.inline.in_float(halves).dtype == torch.half

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    module.count_unchecked(x, 2)
with pytest.raises(NotImplementedError, match="outside any"):
    graph.replay()

uncuda.deactivate()
with uncuda.activate(no_compute=True):
    x, other = torch.zeros(100, device="cuda"), torch.zeros(100, device="cuda")
    # Computed, this would fail its assertion.
    module.count_unchecked(x, 1)
    assert values.is_unknown(x) and not values.is_unknown(other)
    assert values.is_unknown(module.checked_sums(torch.empty(2**15, 2**15, device="cuda")))
uncuda.activate("sim")

print("passed")
module.count_unchecked(x, 2000)
