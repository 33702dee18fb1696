"""Tells the library when destroy_process_group is about to destroy every group."""

import contextlib
import functools
from collections.abc import Callable

import torch.distributed as dist

from .._library import library
from . import _backend


def all_at_once(original: Callable[..., None]) -> Callable[..., None]:
    """torch takes them one by one, and a peer may be waiting for this rank in a later one."""

    @functools.wraps(original)
    def destroy_process_group(group: dist.ProcessGroup | None = None) -> None:
        if group is None or group is dist.group.WORLD:
            begin_to_destroy_all()
        original(group)

    return destroy_process_group


def begin_to_destroy_all() -> None:
    for group in list(dist.distributed_c10d._world.pg_map):
        with contextlib.suppress(ValueError, RuntimeError):  # another backend's, or shut down
            library().collshim_group_begin_destroy(_backend.handle_of(group))
