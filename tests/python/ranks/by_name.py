"""Never imports collshim. The arguments are the backends of the world and of a new group."""

import sys

import torch
import torch.distributed as dist
from checks import report

assert "collshim.torch" not in sys.modules
dist.init_process_group(sys.argv[1])
group = dist.new_group(backend=sys.argv[2])
rank, size = dist.get_rank(), dist.get_world_size()
tensor = torch.tensor([rank + 1])
dist.all_reduce(tensor, group=group)
carrier = group._get_backend(torch.device("cpu")).name()
dist.barrier()
dist.destroy_process_group()
report(f"hello from rank {rank} of {size} on {carrier}: {tensor.item()}")
