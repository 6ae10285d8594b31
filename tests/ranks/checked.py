"""Two ranks under `strict` and `sanitize`: NCCL's refusals, its streams, and clean DDP and FSDP."""

import os

import pytest
import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard

import uncuda
from uncuda._sim.checks import take_findings

uncuda.deactivate()
uncuda.activate(strict=True, sanitize=True, quiet=True)
torch.cuda.set_device(int(os.environ["RANK"]))
dist.init_process_group("nccl")

with pytest.raises(dist.DistBackendError, match="Duplicate GPU"):
    dist.all_reduce(torch.ones(1, device="cuda:0"))
with pytest.raises(RuntimeError, match="No backend type associated with device type cpu"):
    dist.all_reduce(torch.ones(1))
with pytest.raises(ValueError, match="must be contiguous"):
    dist.all_reduce(torch.ones(2, 4, device="cuda")[:, ::2])
with pytest.raises(ValueError, match="BOR"):
    dist.all_reduce(torch.ones(1, dtype=torch.int32, device="cuda"), dist.ReduceOp.BOR)
dist.all_reduce(torch.ones(1), group=dist.new_group(backend="gloo"))
names = [None, None]
dist.all_gather_object(names, "rank" * (dist.get_rank() + 1))
assert names == ["rank", "rankrank"]

for waits in (True, False):
    x = torch.ones(4, device="cuda")
    work = dist.all_reduce(x, async_op=True)
    if waits:
        work.wait()
    x.sum()
    assert ("the collective allreduce writes" in take_findings()) != waits
    torch.cuda.synchronize()

    side, x = torch.cuda.Stream(), torch.ones(4, device="cuda")
    if waits:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        dist.all_reduce(x)
    assert ("Then the collective allreduce" in take_findings()) != waits
    torch.cuda.synchronize()

for wrap in (torch.nn.parallel.DistributedDataParallel, fully_shard):
    layers = [torch.nn.Linear(5, 5, device="cuda") for _ in range(3)]
    model = wrap(torch.nn.Sequential(*(map(wrap, layers) if wrap is fully_shard else layers)))
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        model(torch.randn(2, 5, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
assert take_findings() == ""
dist.destroy_process_group()
print("checked")
