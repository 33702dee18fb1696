"""Rank 0 ends, in the way that the argument names, while a chain of callbacks is yet to start."""

import sys
import time

import torch
import torch.distributed as dist
from checks import report

dist.init_process_group("collshim")
group = dist.new_group()
way = sys.argv[1]
total = torch.ones(1)


def add_again(on, *later):
    def next_link(_):
        return add_again(*later) if later else report(f"total {total.item()}")

    return on.allreduce([total]).get_future().then(next_link)


def wait_for_chain(link):
    while link is not None:
        link = link.wait()


if dist.get_rank() == 1:
    time.sleep(1.5)  # a rank that is closing says so after a second
chain = add_again(group, group if way == "destroy-one" else dist.group.WORLD, group)
if dist.get_rank() == 1:
    wait_for_chain(chain)
    if way == "destroy-in-callback":
        time.sleep(0.5)
        dist.barrier()
elif way == "destroy-one":
    dist.destroy_process_group(group)
elif way == "destroy-all":
    dist.destroy_process_group()
elif way == "destroy-in-callback":
    wait_for_chain(chain)
    dist.barrier(async_op=True).get_future().then(lambda _: dist.destroy_process_group()).wait()
