"""Checks the gradients of a real DDP step, and then those of one with a planted bug.

    vrank launch -n 4 -- python examples/ddp_check.py

It uses NCCL where there is a GPU, even just one, and else Gloo.
"""

import os
from typing import Any

import torch
import torch.distributed as dist
import vrank

FAULTY_RANK = 2


def check_one_step(device: torch.device, with_bug: bool) -> None:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    layers = torch.nn.Linear(32, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers).to(device))
    buckets = []  # what this rank should give, and the buffer in which it gets the mean

    def average(_state: Any, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
        gradients = bucket.buffer()
        buckets.append((gradients.clone(), gradients))
        if with_bug and rank == FAULTY_RANK:
            gradients.zero_()
        work = dist.all_reduce(gradients.div_(ranks), async_op=True)
        return work.get_future().then(lambda done: done.value()[0])

    model.register_comm_hook(None, average)
    model(torch.randn(16, 32, device=device)).square().mean().backward()

    for bucket in buckets:
        given, got = ([torch.empty_like(own) for _ in range(ranks)] for own in bucket)
        dist.all_gather(given, bucket[0])
        dist.all_gather(got, bucket[1])
        if rank == 0:
            print(
                "with the bug:" if with_bug else "as it should be:", vrank.check(given, got, "mean")
            )


def main() -> None:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    torch.manual_seed(dist.get_rank())
    for with_bug in (False, True):
        check_one_step(device, with_bug)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
