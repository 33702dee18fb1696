"""Going on without lost ranks: collshim's own shrink, and torch's shrink_group."""

import functools
from collections.abc import Callable
from ctypes import byref, c_void_p
from datetime import timedelta
from typing import Any, NamedTuple

import torch.distributed as dist

from .._abi import ShrinkInfo
from .._library import check, library
from .._request import seconds
from . import _backend
from ._adapter import adapter


class Survivors(NamedTuple):
    group: dist.ProcessGroup
    lost: list[int]  # global ranks
    completed_on_all: int  # of the old group's collectives, as collshim counts them
    completed_here: int


def shrink(
    group: dist.ProcessGroup | None = None,
    *,
    timeout: timedelta | None = None,
    allow_minority: bool = False,
) -> Survivors:
    """After a failure, the ranks that call this agree on who is left and get a group of those.

    It needs no store, so rank 0 may be among the lost. Global ranks and the default group stay as
    they are. It raises collshim.Error, with the status "left_out" on a rank that must not go on.
    """
    handle = _backend.handle_of(group)
    old = group or dist.distributed_c10d._get_default_group()
    limit = seconds(None if timeout is None else timeout.total_seconds())
    info, created = ShrinkInfo(), c_void_p()
    check(
        library().collshim_group_shrink(handle, limit, allow_minority, byref(info), byref(created))
    )
    backend = adapter().adopt(created.value)
    ranks = global_ranks(old)
    lost = [ranks[rank] for rank in info.lost[: info.lost_count]]
    survivors = group_around(backend, sorted(set(ranks) - set(lost), key=ranks.index), old)
    return Survivors(survivors, lost, info.completed_on_all, info.completed_here)


def global_ranks(group: dist.ProcessGroup) -> list[int]:
    """torch's table of the default group is out of date after shrink_group or a reconfigure."""
    is_default = group is dist.group.WORLD
    return list(range(group.size())) if is_default else dist.get_process_group_ranks(group)


def group_around(backend: Any, ranks: list[int], old: dist.ProcessGroup) -> dist.ProcessGroup:
    order: dict[str, Any] = {} if ranks == sorted(ranks) else {"sort_ranks": False}
    token = _backend.awaiting_group.set(backend)
    try:
        made: dist.ProcessGroup = dist.new_group(
            ranks, backend=dist.get_backend(old), use_local_synchronization=True, **order
        )
    finally:
        _backend.awaiting_group.reset(token)
    return made


def with_our_type(original: Callable[..., Any]) -> Callable[..., Any]:
    """shrink_group gives a backend Gloo's type, to which DDP would then cast it. It also connects
    to the store again, which may have died with rank 0."""

    @functools.wraps(original)
    def create_shrunk(backend: Any, ranks: list[int], metadata: Any, is_default: bool) -> Any:
        if backend.name() != _backend.NAME:
            return original(backend, ranks, metadata, is_default)
        name = metadata["new_group_name"]
        store = dist.PrefixStore(f"{name}/", metadata["store"])
        group: Any = _backend.group_of(backend, store)
        group.bound_device_id = metadata.get("bound_device_id")
        group._set_group_name(name)
        group._set_group_desc("default:shrunken" if is_default else f"{name}:shrunk")
        return group

    return create_shrunk
