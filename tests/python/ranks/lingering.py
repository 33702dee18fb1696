"""Rank 0 is still in each group when rank 1 begins the next. The argument is the init_method."""

import os
import sys
import time

import torch
import torch.distributed as dist
from checks import report

import collshim.torch  # noqa: F401

rank = int(os.environ["RANK"])
method = os.path.expandvars(sys.argv[1])
for turn in range(3):
    dist.init_process_group("collshim", method, rank=rank, world_size=2)
    tensor = torch.ones(1)
    dist.all_reduce(tensor)
    report(f"sum of {tensor.item()}")
    if rank == 1:  # one rank alone may still ask for the store
        next(dist.rendezvous(method, rank, 2))
    dist.barrier()
    if turn == 1:  # this store's server will serve the next group too
        kept = dist.distributed_c10d._get_default_store()
    if rank == 0 and turn < 2:
        time.sleep(1)
    dist.destroy_process_group()
