"""Makes groups with torch, uses each, and destroys none. The argument is how many."""

import sys
import time
from pathlib import Path

import checks
import torch
import torch.distributed as dist

import collshim.torch

LIMIT = 4096


def count(folder):
    return len(list(Path("/proc/self", folder).iterdir()))


def use(group, number):
    """A blocking collective, an asynchronous one and a message, with values that name the group."""
    total = torch.tensor(number + rank)
    dist.all_reduce(total, group=group)
    assert total == sum(range(number, number + size))

    word = torch.tensor(number + rank)
    work = dist.broadcast(word, number % size, group=group, async_op=True)
    theirs = torch.tensor(-1)
    receive = dist.irecv(theirs, (rank - 1) % size, group=group)
    dist.send(torch.tensor(number + rank), (rank + 1) % size, group=group)
    receive.wait()
    work.wait()
    assert (word, theirs) == (number + number % size, number + (rank - 1) % size)


dist.init_process_group("collshim")
rank, size = dist.get_rank(), dist.get_world_size()
groups = [dist.group.WORLD]
use(groups[0], 0)
threads, descriptors = count("task"), count("fd")
for number in range(1, int(sys.argv[1]) + 1):
    groups.append(dist.new_group())
    use(groups[number], number)
    assert number % 64 or count("task") < threads + 64  # before there are thousands

deadline = time.monotonic() + 10
while count("task") > threads + 8:
    assert time.monotonic() < deadline, f"{count('task') - threads} more threads stay"
    time.sleep(0.01)
assert count("fd") <= descriptors + 2 * size

if len(groups) == LIMIT:
    with checks.raises(RuntimeError, f"already has {LIMIT} groups"):
        dist.new_group()
    dist.destroy_process_group(groups.pop(1))
    groups.append(dist.new_group())
for number in 0, 1, len(groups) - 1:
    use(groups[number], number)
checks.report(f"used {len(groups)} groups on {collshim.torch.info().backend};")
dist.destroy_process_group()
