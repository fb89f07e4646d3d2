"""One training step as it is written for torchrun: train.py nccl|gloo ddp|fsdp2.

Fails unless the gradients are those of one process that has all the data.
"""

import copy
import os
import sys

import torch
import torch.distributed as dist

backend, kind = sys.argv[1:]
device = torch.device("cpu")
if backend == "nccl":
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group(backend)
rank, ranks = dist.get_rank(), dist.get_world_size()

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.Tanh(), torch.nn.Linear(32, 8))
model.to(device)
batches = torch.randn(ranks, 5, 16).to(device)
alone = copy.deepcopy(model)
alone(batches).square().mean().backward()

if kind == "ddp":
    model = torch.nn.parallel.DistributedDataParallel(model)
else:
    from torch.distributed.fsdp import fully_shard

    fully_shard(model, mesh=dist.device_mesh.init_device_mesh(device.type, (ranks,)))
model(batches[rank]).square().mean().backward()

for got, expected in zip(model.parameters(), alone.parameters(), strict=True):
    gradient = got.grad if kind == "ddp" else got.grad.full_tensor()
    torch.testing.assert_close(gradient, expected.grad)
print(f"rank {rank} of {ranks} agrees")
dist.barrier()
dist.destroy_process_group()
