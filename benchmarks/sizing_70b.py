"""The time and memory that sizing a 70B Llama's full fine-tuning on 64 GPUs takes.

Run as `python benchmarks/sizing_70b.py [WAY ...]`. It needs transformers, and DeepSpeed for ZeRO.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

RANKS, TOKENS = 64, 2048


def llama() -> Any:
    import transformers

    sizes = {"hidden_size": 8192, "intermediate_size": 28672, "vocab_size": 128256}
    heads = {"num_attention_heads": 64, "num_key_value_heads": 8}
    config = transformers.LlamaConfig(num_hidden_layers=80, use_cache=False, **sizes, **heads)
    model = transformers.LlamaForCausalLM(config)
    model.gradient_checkpointing_enable()
    return model


def batches() -> Iterator[dict[str, Any]]:
    import torch

    while True:
        tokens = torch.randint(128256, (1, TOKENS)).cuda()
        yield {"input_ids": tokens, "labels": tokens}


def train(model: Any) -> None:
    import torch

    optimizer = torch.optim.AdamW(model.parameters())
    for batch in batches():
        model(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def fsdp() -> None:
    import torch
    from torch.distributed import fsdp

    torch.distributed.init_process_group("nccl")
    model = llama()
    policy = fsdp.wrap.ModuleWrapPolicy([type(model.model.layers[0])])
    precision = fsdp.MixedPrecision(torch.bfloat16)
    wrap = functools.partial(fsdp.FullyShardedDataParallel, device_id=0, mixed_precision=precision)
    train(wrap(model, auto_wrap_policy=policy))


def fully_shard() -> None:
    import torch
    from torch.distributed import fsdp

    torch.distributed.init_process_group("nccl")
    model = llama()
    for module in (*model.model.layers, model):
        fsdp.fully_shard(module, mp_policy=fsdp.MixedPrecisionPolicy(torch.bfloat16))
    train(model)


def trainer() -> None:
    import torch
    import transformers

    arguments = transformers.TrainingArguments(
        "out", per_device_train_batch_size=1, bf16=True, report_to=[], fsdp="full_shard auto_wrap"
    )
    tokens = torch.randint(128256, (TOKENS,))
    data = [{"input_ids": tokens, "labels": tokens}] * 100 * RANKS
    transformers.Trainer(llama(), arguments, train_dataset=data).train()


def zero_3() -> None:
    import deepspeed

    # torch's compiler, which this imports, cannot be imported inside zero.Init.
    from transformers import LlamaForCausalLM  # noqa: F401

    config = {
        "train_micro_batch_size_per_gpu": 1,
        "bf16": {"enabled": True},
        "optimizer": {"type": "AdamW"},
        "zero_optimization": {"stage": 3},
    }
    with deepspeed.zero.Init(config_dict_or_path=config):
        model = llama()
    engine, *_ = deepspeed.initialize(model=model, config=config)
    for batch in batches():
        engine.backward(engine(**batch).loss)
        engine.step()


def measure(way: str) -> None:
    flags = ["--no-compute", "--gpu", "h100", "--ranks", str(RANKS), "--report", "fit.json"]
    command = [sys.executable, "-m", "uncuda", "run", *flags, os.path.abspath(__file__), way]
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+") as log:
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(log.read())
        with open(f"{folder}/fit.json") as report:
            peak = max(device["peak_reserved_bytes"] for device in json.load(report)["devices"])
    cpu, resident = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20
    print(f"| {way} | {wall:.0f} s | {cpu:.0f} s | {resident:.2f} GiB | {peak / 2**30:.1f} GiB |")


WAYS = {way.__name__: way for way in (fsdp, fully_shard, trainer, zero_3)}

if "RANK" in os.environ:
    WAYS[sys.argv[1]]()
else:
    print(
        "| Way | Wall time | CPU time | Host memory | Reserved on each GPU |",
        "|---" * 5 + "|",
        sep="\n",
    )
    for name in sys.argv[1:] or WAYS:
        measure(name)
