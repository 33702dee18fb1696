"""The same PyTorch program for every launcher. The argument is the backend to ask for."""

import sys

import torch
import torch.distributed as dist
from checks import report

backend = sys.argv[1] if sys.argv[1:] else "collshim"
if backend == "collshim":
    import collshim.torch  # noqa: F401

for _ in range(2):  # a second group may follow the first
    dist.init_process_group(backend)
    rank, size = dist.get_rank(), dist.get_world_size()
    tensor = torch.tensor([rank + 1])
    dist.all_reduce(tensor, group=dist.new_group())
    carrier = dist.group.WORLD._get_backend(torch.device("cpu")).name()
    assert dist.get_backend() == backend
    dist.destroy_process_group()
report(f"hello from rank {rank} of {size} on {carrier}: {tensor.item()}")
