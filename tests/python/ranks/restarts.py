"""Three jobs meet in one store, as under torchrun, whose nodes count restarts each for itself.

The ranks are forked from a process that has itself used futures, as a notebook's would be.
"""

import os
import sys
import time

import torch
import torch.distributed as dist
from checks import report

import collshim.torch  # noqa: F401


def work(store, rank, size):
    dist.init_process_group("collshim", store=store, rank=rank, world_size=size)
    arrival = dist.irecv(torch.zeros(1), (rank - 1) % size)
    future = arrival.get_future()
    dist.barrier()
    dist.group.WORLD.send([torch.tensor([float(size)])], (rank + 1) % size, 0).wait()
    arrival.wait()
    value = future.value()[0].item()
    dist.destroy_process_group()
    return value


assert work(dist.HashStore(), 0, 1) == 1
for attempt, size in enumerate([2, 3, 2]):
    children = []
    for rank in range(size):
        if (child := os.fork()) == 0:
            os.environ["TORCHELASTIC_RESTART_COUNT"] = str(attempt * rank)
            time.sleep(0.1 * (rank == attempt % 2))
            report(f"future gave {work(dist.FileStore('store', -1), rank, size)}")
            sys.exit()
        children.append(child)
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * size
