"""mp.spawn starts a rank for each GPU. With an argument, the second rank dies."""

import os
import sys
import tempfile

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from torch.distributed.device_mesh import init_device_mesh


def work(rank, folder, dies):
    os.environ["LOCAL_RANK"] = str(rank)
    dist.init_process_group(init_method=f"file://{folder}/store", rank=rank, world_size=2)
    init_device_mesh("cuda", (2,))
    x = torch.ones(2, device="cuda")
    assert x.device.index == rank
    if dies and rank == 1:
        os._exit(0)
    dist.all_reduce(x)
    assert x.tolist() == [2, 2]
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        mp.spawn(work, (folder, len(sys.argv) > 1), nprocs=torch.cuda.device_count())
