"""Rank 0, which holds torch's store, is killed. The others go on in each way that torch has."""

import os
import signal
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from checks import report
from torch.nn.parallel import DistributedDataParallel

import collshim.torch


def check_trains(group, name):
    torch.manual_seed(0)
    model = DistributedDataParallel(torch.nn.Linear(1, 1, bias=False), process_group=group)
    for _ in range(2):
        model.zero_grad()
        model(torch.tensor([float(first_rank)])).backward()
    assert model.module.weight.grad.item() == 1.5
    report(f"{name} works;")


dist.init_process_group(os.environ.get("BACKEND", "collshim"), timeout=timedelta(seconds=30))
first_rank = dist.get_rank()
dist.barrier()
with pytest.raises(RuntimeError, match="rank 0 was lost"):
    dist.barrier()
    if first_rank == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    dist.barrier()

check_trains(dist.new_group([1, 2], use_local_synchronization=True), "new_group")

survivors = collshim.torch.shrink()
assert survivors.lost == [0]
assert dist.get_process_group_ranks(survivors.group) == [1, 2]
check_trains(survivors.group, "shrink")
assert collshim.torch.shrink(survivors.group).lost == []

if hasattr(dist, "shrink_group"):
    dist.shrink_group([0], shrink_flags=dist.distributed_c10d.SHRINK_ABORT)
    assert (dist.get_rank(), dist.get_world_size()) == (first_rank - 1, 2)
    check_trains(None, "shrink_group")
    check_trains(dist.new_group([0, 1]), "new_group after that")
dist.destroy_process_group()
