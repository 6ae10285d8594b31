"""Programs whose peak has a known split. Each runs in a fork, which has a record of its own."""

import contextlib
import copy
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed import fsdp
from torch.utils.checkpoint import checkpoint

WIDTH = 512  # A layer's weights take 1 MiB.


def layers(count=4):
    return nn.Sequential(*(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(count)))


def batch(rows=1):
    return torch.ones(rows, WIDTH, device="cuda")


def train(model, optimizer, steps=2):
    for _ in range(steps):
        model(batch()).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


def alone_in_group():
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)


def first_foreach_step():
    model = layers().cuda()
    train(model, torch.optim.Adam(model.parameters(), foreach=True), steps=1)


def state_made_by_the_step_itself():
    model = layers().cuda()
    train(model, torch.optim.SGD(model.parameters(), momentum=0.9), steps=1)


def compiled_update():
    model = layers(1).cuda()
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    optimizer.step = torch.compile(optimizer.step, backend="eager")
    train(model, optimizer, steps=1)


def frozen_and_scaled():
    model, scaler = layers().cuda(), torch.amp.GradScaler(init_scale=1)
    model[:3].requires_grad_(False)
    optimizer = torch.optim.AdamW(model[3].parameters(), fused=True)
    for _ in range(2):
        scaler.scale(model(batch()).sum()).backward()
    scaler.step(optimizer)


def master_copy():
    model = layers().cuda().bfloat16()
    masters = [weight.detach().float() for weight in model.parameters()]
    model(batch().bfloat16()).sum().backward()
    for master, weight in zip(masters, model.parameters(), strict=True):
        master.grad = weight.grad.float()
    torch.optim.SGD(masters).step()


def checkpointed():
    model = layers(2).cuda().requires_grad_(False)
    first = checkpoint(model[0], batch(2048).requires_grad_(), use_reentrant=True)
    checkpoint(model[1], first, use_reentrant=True).sum().backward()


def inference_on_a_copy():
    with torch.device("cuda"):
        model = copy.deepcopy(layers(1))
    quantized = torch.empty(2**21, dtype=torch.uint8, device="cuda")
    model[0].weight.quant_state = type("State", (), {})()
    model[0].weight.quant_state.absmax = quantized
    with torch.inference_mode():
        model(batch(1024))


def without_modules():
    weight = torch.ones(WIDTH, WIDTH, device="cuda", requires_grad=True)
    optimizer = torch.optim.SGD([weight])
    hidden = batch(2)
    F.log_softmax((hidden @ weight).repeat(512, 1), -1)[0, 0].backward()
    optimizer.step()


def loaded_by_a_worker():
    scope = {"__name__": "library", "torch": torch}
    source = "def load(): return torch.ones(2**18, device='cuda')"
    exec(compile(source, "/site-packages/library.py", "exec"), scope)
    with ThreadPoolExecutor() as pool:
        pool.submit(scope["load"]).result()


def refused_while_moved():
    torch.cuda.set_per_process_memory_fraction(4.5 / 64)
    with contextlib.suppress(torch.OutOfMemoryError):
        layers(8).cuda()


def refused_in_first_forward():
    with torch.device("cuda"), contextlib.suppress(torch.OutOfMemoryError):
        layers()(batch(1)).repeat(4096, 1).exp().repeat(8, 1)


def ddp():
    alone_in_group()
    model = nn.parallel.DistributedDataParallel(layers().cuda())
    train(model, torch.optim.Adam(model.parameters(), fused=True), steps=3)


def fully_sharded():
    alone_in_group()
    model = layers()
    for part in (*model, model):
        fsdp.fully_shard(part)
    train(model, torch.optim.Adam(model.parameters(), fused=True))


torch.optim.SGD(layers(1).parameters())  # Its imports are made once.
for name in sys.argv[1:]:
    if (child := os.fork()) == 0:
        globals()[name]()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0, name
    print(child, flush=True)
