"""Two ranks exit with work pending, and no destroy_process_group.

Given a number, it starts that many such jobs itself. Their ranks are forked, to import torch only
once, and still shut Python down as usual.
"""

import gc
import os
import sys
import time

import torch
import torch.distributed as dist
from checks import report

import collshim.torch  # noqa: F401


def leave_work_pending(delay, **place):
    dist.init_process_group("collshim", **place)
    rank = dist.get_rank()
    time.sleep(delay * rank)
    future = dist.all_reduce(torch.ones(100_000), async_op=True).get_future()
    future.then(lambda done: report(f"callback saw {done.value()[0].mean()}"))
    dist.all_reduce(torch.ones(100_000), async_op=True)
    dist.irecv(torch.zeros(1), 1 - rank).get_future().then(lambda _: None)  # never matched
    sys.exit()


if not sys.argv[1:]:
    leave_work_pending(0.1)
gc.freeze()  # spares each exit a walk over torch's objects
for run in range(int(sys.argv[1])):
    children = []
    for rank in range(2):
        if (child := os.fork()) == 0:
            store = dist.FileStore(f"store-{run}", 2)
            leave_work_pending(0.002 * (run % 10), store=store, rank=rank, world_size=2)
        children.append(child)
    report(f"statuses {[os.waitpid(child, 0)[1] for child in children]}")
