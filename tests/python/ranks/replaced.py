"""Rank 1 is killed, and rank 2, a spare that has waited outside the group, takes its place."""

import os
import signal

import pytest
import torch
import torch.distributed as dist
from checks import report

import collshim.torch  # noqa: F401

dist.init_process_group("collshim", enable_reconfigure=True)
process = dist.get_rank()
store = dist.distributed_c10d._get_default_store()


def reconfigure(uuid, members, kind):
    store.set(f"{uuid}/{process}", dist._get_reconfigure_handle())
    handles = [store.get(f"{uuid}/{member}").decode() for member in members]
    dist._reconfigure(uuid, kind(handles)).wait()
    total = torch.tensor(10**process)
    dist.all_reduce(total)
    report(f"process {process} is rank {dist.get_rank()} of {dist.get_world_size()}: {total};")


with pytest.raises(RuntimeError, match="no members until it is reconfigured"):
    dist.barrier()
own = dist._get_reconfigure_handle()
for handles, cause in ([own, own], "twice"), ([own, "gloo:1"], "not the handle"), ([], "among"):
    with pytest.raises(RuntimeError, match=cause):
        dist._reconfigure(0, handles)

if process < 2:
    reconfigure(1, [1, 0], list)
    dist.barrier()
if process == 1:
    store.wait(["past the barrier"])
    os.kill(os.getpid(), signal.SIGKILL)
if process == 0:
    store.set("past the barrier", "")
    with pytest.raises(RuntimeError, match="rank 0 was lost"):
        dist.barrier()
reconfigure(2, [2, 0], set)
dist.destroy_process_group()
