"""Importing this module makes `torch.distributed.init_process_group("collshim")` work."""

import math
import os
from collections.abc import Sequence

import torch
import torch.distributed as dist

from .._buffers import create_shared
from .._library import check, library
from .._queries import GroupInfo, query_group
from . import _backend, _patches
from ._operators import all_gather_into_tensor, all_reduce, reduce_scatter_tensor
from ._shrink import Survivors, shrink

__all__ = [
    "Survivors",
    "all_gather_into_tensor",
    "all_reduce",
    "info",
    "make_eager",
    "reduce_scatter_tensor",
    "shared_zeros",
    "shrink",
    "write_trace",
]

_backend.register()
_patches.install()


def info(group: dist.ProcessGroup | None = None) -> GroupInfo:
    """Which of collshim's backends carries the group, and why."""
    return query_group(_backend.handle_of(group))


def make_eager(group: dist.ProcessGroup | None = None) -> None:
    """A collective after which a rank that only sends in a small call need not wait for others."""
    check(library().collshim_group_make_eager(_backend.handle_of(group)))


def shared_zeros(
    shape: int | Sequence[int],
    dtype: torch.dtype = torch.float32,
    group: dist.ProcessGroup | None = None,
) -> torch.Tensor:
    """A collective that gives each rank a tensor which its node's ranks read directly."""
    sizes = [shape] if isinstance(shape, int) else list(shape)
    memory = create_shared(_backend.handle_of(group), math.prod(sizes) * dtype.itemsize)
    return torch.frombuffer(memory, dtype=dtype).view(sizes)


def write_trace(
    folder: str | os.PathLike[str] | None = None, group: dist.ProcessGroup | None = None
) -> None:
    """Writes this rank's flight record, by default into COLLSHIM_TRACE_DIR."""
    path = None if folder is None else os.fsencode(folder)
    check(library().collshim_group_write_trace(_backend.handle_of(group), path))
