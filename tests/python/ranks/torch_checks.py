"""What the rank scripts that use torch have in common."""

import warnings

import checks
import torch
import torch.distributed as dist

import collshim.torch

# The tests call all_gather_into_tensor and its like by the names that every release has.
warnings.filterwarnings("ignore", category=FutureWarning)


def values(rank, *shape, dtype=torch.float32):
    """Small whole numbers that depend on rank and position, so that sums are exact."""
    positions = torch.arange(torch.Size(shape).numel()).view(shape)
    return ((positions * 3 + rank * 5) % 11 + 1).to(dtype)


def total(size, *shape, dtype=torch.float32):
    return sum(values(rank, *shape, dtype=dtype) for rank in range(size))


def same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def main(namespace, backend="collshim"):
    dist.init_process_group(backend)
    checks.run_all(namespace, collshim.torch.info().backend, dist.get_rank(), dist.get_world_size())
    dist.barrier()
    dist.destroy_process_group()
