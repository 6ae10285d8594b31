"""Prints this rank's peaks for each named way of training a model that is too large to compute."""

import gc
import json
import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import uncuda

uncuda.activate(gpus=2, gpu="a100-80", quiet=True)
local_rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(local_rank)
dist.init_process_group("nccl")


def batches():
    return [torch.randn(24, 400).cuda() for _ in range(3)]


def train(model, optimizer=None):
    optimizer = optimizer or torch.optim.AdamW(model.parameters())
    for batch in batches():
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()


def ddp(model):
    train(DistributedDataParallel(model.cuda(), [local_rank], bucket_cap_mb=1))


def ddp_with_unused(model):
    model[0].unused = nn.Linear(300, 300)
    train(DistributedDataParallel(model.cuda(), [local_rank], find_unused_parameters=True))


def zero_redundancy(model):
    from torch.distributed.optim import ZeroRedundancyOptimizer

    wrapped = DistributedDataParallel(model.cuda(), [local_rank])
    train(wrapped, ZeroRedundancyOptimizer(model.parameters(), torch.optim.AdamW))


def fsdp(model):
    from torch.distributed import fsdp

    options = {"auto_wrap_policy": fsdp.wrap.ModuleWrapPolicy([nn.Linear]), "device_id": local_rank}
    train(fsdp.FullyShardedDataParallel(model, sync_module_states=True, **options))


def fully_shard(model):
    from torch.distributed import fsdp

    for module in (model[0], model[2], model):
        fsdp.fully_shard(module)
    train(model)


def tensor_parallel(model):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor import parallel

    plan = {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}
    train(parallel.parallelize_module(model[:3], init_device_mesh("cuda", (2,)), plan))


def zero(model, stage):
    import deepspeed

    buckets = {"reduce_bucket_size": 500_000, "allgather_bucket_size": 500_000}
    config = {"train_batch_size": 48, "zero_optimization": {"stage": int(stage), **buckets}}
    engine, *_ = deepspeed.initialize(
        model=model, config={**config, "optimizer": {"type": "AdamW"}}, dist_init_required=True
    )
    for batch in batches():
        engine.backward(engine(batch).square().mean())
        engine.step()


peaks = {}
for way in sys.argv[1:]:
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    name, *arguments = way.split(":")
    layers = (nn.Linear(400, 1000), nn.Tanh(), nn.Linear(1000, 401), nn.Linear(401, 3))
    globals()[name](nn.Sequential(*layers), *arguments)
    peaks[way] = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
os.write(1, f"\npeaks {json.dumps([dist.get_rank(), peaks])}\n".encode())
dist.destroy_process_group()
