"""What comes before torch's destroy_process_group."""

import contextlib
import functools
import sys
from collections.abc import Callable

import torch.distributed as dist

from .._library import library
from . import _backend
from ._adapter import adapter


def prepared(original: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(original)
    def destroy_process_group(group: dist.ProcessGroup | None = None) -> None:
        # After an exception the peers may never come, and must soon hear that this rank is going.
        may_wait = adapter.cache_info().currsize and sys.exc_info()[1] is None
        if group is None or group is dist.group.WORLD:
            if may_wait:
                adapter().await_callbacks()
            begin_to_destroy_all()
        elif may_wait and (backend := _backend.backend_of(group)) is not None:
            adapter().await_callbacks(backend)
        original(group)

    return destroy_process_group


def begin_to_destroy_all() -> None:
    """torch takes them one by one, and a peer may be waiting for this rank in a later one."""
    for group in list(dist.distributed_c10d._world.pg_map):
        with contextlib.suppress(ValueError, RuntimeError):  # another backend's, or shut down
            library().collshim_group_begin_destroy(_backend.handle_of(group))
