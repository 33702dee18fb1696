"""Rank 1 of 8 on `mock`, where every peer seems to make the same call with the same data."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch_checks import main, same, values


def check_sum(rank, size):
    assert (rank, size) == (1, 8)
    tensor = values(rank, 5)
    dist.all_reduce(tensor, group=dist.new_group([0, 1, 5]))
    same(tensor, 3 * values(rank, 5))


def check_ddp(rank, size):
    model = DistributedDataParallel(torch.nn.Linear(3, 1, bias=False))
    for _ in range(2):
        model(values(rank, 3)).backward()
    same(model.module.weight.grad[0], 2 * values(rank, 3))


def check_objects(rank, size):
    mine, gathered = ["name"], [None] * size
    dist.broadcast_object_list(mine, src=0)
    dist.recv_object_list(mine, src=0)
    dist.all_gather_object(gathered, mine[0])
    assert gathered == ["name"] * size
    dist.scatter_object_list(mine, list(range(size)), src=0)
    assert mine == [rank]


main(globals())
