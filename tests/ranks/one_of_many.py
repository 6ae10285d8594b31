"""What one process sees when it stands for a rank of a large job."""

import os
import tempfile

import torch
import torch.distributed as dist
from torch.distributed import checkpoint
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import uncuda
from uncuda._torch import values

uncuda.activate(quiet=True)
dist.init_process_group("nccl", init_method="tcp://127.0.0.1:1")
rank, ranks = dist.get_rank(), dist.get_world_size()
assert (rank, ranks) == (int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
torch.cuda.set_device(rank % torch.cuda.device_count())
mesh = init_device_mesh("cuda", (ranks // 8, 8), mesh_dim_names=("data", "model"))
assert mesh.get_coordinate()[1] == rank % 8

tokens = torch.tensor(7).cuda()
dist.all_reduce(tokens)
dist.all_reduce(tokens, dist.ReduceOp.MAX)
dist.all_reduce(tokens, group=mesh.get_group("model"))
assert tokens.item() == 7 * ranks * 8 and not values.is_unknown(tokens)

lengths = torch.empty(ranks, dtype=torch.long).cuda()
dist.all_gather_into_tensor(lengths, torch.tensor([5]).cuda())
assert lengths.tolist() == [5] * ranks
share = torch.empty(1, dtype=torch.long)
dist.reduce_scatter_tensor(share, torch.arange(ranks))
assert share.item() == rank * ranks
gradient = torch.ones(4).cuda()
dist.all_reduce(gradient)
assert values.is_unknown(gradient)

dist.all_gather_object(gathered := [None] * ranks, {"rank": rank})
assert gathered == [{"rank": rank}] * ranks
dist.broadcast_object_list(sent := ["own"])
assert sent == ["own"]
dist.recv(activation := torch.zeros(3).cuda(), src=(rank + 1) % ranks)
assert values.is_unknown(activation)
dist.barrier()
dist.monitored_barrier(dist.new_group(backend="gloo"))

store = dist.TCPStore("127.0.0.1", 1, ranks, is_master=False)
store.wait(["from a peer"])
assert store.add("arrived", 1) == ranks

with tempfile.TemporaryDirectory() as folder:
    state = fully_shard(torch.nn.Linear(ranks, ranks), mesh=mesh["data"]).state_dict()
    checkpoint.save(state, checkpoint_id=folder)
print("passed")
