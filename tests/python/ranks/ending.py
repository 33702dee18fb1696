"""Rank 1 ends in the way that the argument names, while the others wait for it."""

import os
import signal
import sys

import torch
import torch.distributed as dist

import collshim.torch  # noqa: F401


def load_batch():
    raise KeyError("no such sample")


dist.init_process_group("collshim")
dist.barrier()
if dist.get_rank() == 1:
    if sys.argv[1] == "raise":
        dist.irecv(torch.zeros(1), 0).get_future().then(print)
        load_batch()
    if sys.argv[1] == "long-text":
        raise ValueError(os.fsdecode(b"caf\xe9 ") + "\N{SNOWMAN}" * 900)
    if sys.argv[1] == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    sys.exit()
dist.all_reduce(torch.zeros(4))
