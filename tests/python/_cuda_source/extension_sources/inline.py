"""Builds inline.cu in the folder that is given, and tries it on two GPUs."""

import re
import subprocess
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
bool is_cuda_in_stable_abi(torch::Tensor x);
torch::Tensor draw(std::optional<at::Generator> given);
torch::Tensor hypotenuse(torch::Tensor a, torch::Tensor b);
torch::Tensor descending_order(torch::Tensor keys);
torch::Tensor product(torch::Tensor a, torch::Tensor b);
float length_of(torch::Tensor x);
std::vector<int64_t> take(int64_t bytes, bool from_torch);
void give_back(int64_t address, bool to_torch);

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
    functions=re.findall(r"^\S+ (\w+)\(", BINDINGS, re.MULTILINE),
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

assert module.is_cuda_in_stable_abi(x) and not module.is_cuda_in_stable_abi(x.cpu())

torch.manual_seed(3)
first, state = module.draw(None), torch.cuda.get_rng_state()
assert state.view(torch.int64).tolist() == [3, 8] and first.unique().numel() == 8
with torch.random.fork_rng([0]):
    second = module.draw(None)
assert torch.equal(module.draw(None), second) and not torch.equal(first, second)
assert torch.equal(module.draw(torch.Generator("cuda").manual_seed(3)), first)
with pytest.raises(RuntimeError, match="device type for generator"):
    module.draw(torch.Generator())

a, b = torch.randn(2, 40, 50, device="cuda")
for other in (b, b[:, :1]):
    torch.testing.assert_close(module.hypotenuse(a, other), torch.hypot(a, other))
keys = a.flatten().round()
assert torch.equal(module.descending_order(keys), keys.argsort(descending=True, stable=True))

MIB = 2**20
torch.cuda.empty_cache()
(free, total), allocated = torch.cuda.mem_get_info(), torch.cuda.memory_allocated()
error, address, left = module.take(64 * MIB, False)
assert (error, left) == (0, free - 64 * MIB) and torch.cuda.mem_get_info() == (left, total)
assert torch.cuda.memory_allocated() == allocated
query = ["nvidia-smi", "-i", "0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
assert int(subprocess.check_output(query)) == (total - left) // MIB
assert module.take(left + 1, False)[0] == 2
with pytest.raises(torch.OutOfMemoryError):
    torch.empty(left + 1, dtype=torch.uint8, device="cuda")
module.give_back(address, False)
_, address, _ = module.take(64 * MIB, True)
assert torch.cuda.memory_allocated() == allocated + 64 * MIB
module.give_back(address, True)
assert torch.cuda.mem_get_info() == (free, total)

for dtype in (torch.float32, torch.bfloat16):
    a, b = (torch.randint(-2, 3, size, device="cuda").to(dtype) for size in ((300, 9), (9, 200)))
    assert torch.equal(module.product(a, b), a @ b)
assert module.length_of(torch.tensor([3.0, 4.0], device="cuda")) == 5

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
with uncuda.activate(no_compute=True, gpu_memory="8GiB"):
    x, other = torch.zeros(100, device="cuda"), torch.zeros(100, device="cuda")
    # Computed, this would fail its assertion.
    module.count_unchecked(x, 1)
    assert values.is_unknown(x) and not values.is_unknown(other)
    assert values.is_unknown(module.checked_sums(torch.empty(2**15, 2**15, device="cuda")))
    large = torch.empty(2**14, 2**14, device="cuda")
    assert values.is_unknown(module.product(large, large)) and module.length_of(large) == 0
uncuda.activate("sim")

print("passed")
module.count_unchecked(x, 2000)
