"""Registers the backend with torch, makes its groups, and settles them at exit."""

import atexit
import functools
import weakref
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, cast

import torch
import torch.distributed as dist

from .. import _run
from .._exit import uncaught_error
from .._queries import query_group
from . import _rendezvous, _world
from ._adapter import CPU, adapter, address_of
from ._compile import say

NAME = "collshim"
DEVICES = ["cpu", "cuda"]

# By the id of a group, which keeps its backend alive. A WeakKeyDictionary would slow every call.
targets: dict[int, int] = {}
watches: dict[int, object] = {}  # unlike weakref.finalize, these also work in exit handlers

# The backend that a shrink has made, while torch makes a process group for it.
awaiting_group: ContextVar[_world.Backend | None] = ContextVar("awaiting_group", default=None)


def register() -> None:
    dist.Backend.register_backend(NAME, create, extended_api=True, devices=DEVICES)


def create(options: Any, _: object) -> _world.Backend:
    serve_split_and_merge()
    awaits_members = getattr(options, "enable_reconfigure", False)
    if awaits_members:
        _rendezvous.claim_world(options.store)
        backend = adapter().adopt(0)
        backend.options._timeout = _world.for_store(options.timeout)
    else:
        backend = world_or_subgroup(options)
    if hasattr(adapter(), "keep_store"):
        carrier = dist.ProcessGroup(options.store, 0, 1)
        store = torch.classes.collshim.StoreCarrier.unpack(carrier.boxed())
        size = options.group_size if awaits_members else 0
        adapter().keep_store(backend, store, options.group_rank, size)
    return named(backend, options.group_id, "", options.global_ranks_in_group)


@functools.cache
def serve_split_and_merge() -> None:
    adapter().form_with(split, merge)


def split(
    parent: _world.Backend,
    name: str,
    description: str,
    milliseconds: int,
    listed: str,
    salvages: int,
) -> _world.Backend:
    members = [int(rank) for rank in listed.split()]
    seconds = _world.seconds_of(timedelta(milliseconds=milliseconds))
    backend = adapter().create_subgroup(parent, seconds, salvages, *members)
    in_world = parent.options.global_ranks_in_group or range(parent.size())
    return named(backend, name, description, [in_world[rank] for rank in members])


def merge(
    address: int, name: str, description: str, milliseconds: int, rank: int, size: int
) -> _world.Backend:
    carrier = dist.ProcessGroup.unbox(torch.classes.collshim.StoreCarrier.pack(address))
    timeout = timedelta(milliseconds=milliseconds)
    world = _world.meet_in_store(carrier.get_group_store(), rank, size, timeout)
    return named(world, name, description, [])


def named(backend: _world.Backend, name: str, description: str, ranks: list[int]) -> _world.Backend:
    """The operators find a group by its name, and programs read all three from its options."""
    adapter().name_group(name, backend)
    options = backend.options
    values = {"group_name": name, "group_desc": description, "global_ranks_in_group": ranks}
    for field, value in values.items():
        if hasattr(options, field):
            setattr(options, field, value)
    return backend


def world_or_subgroup(options: Any) -> _world.Backend:
    if (shrunk := awaiting_group.get()) is not None:
        return shrunk
    members = options.global_ranks_in_group  # empty for the default group
    parent = backend_of(dist.group.WORLD) if members else None
    if parent is not None:
        return adapter().create_subgroup(
            parent, _world.seconds_of(options.timeout), False, *members
        )

    world = None if members else _rendezvous.claim_world(options.store)
    if world is None:
        place = options.group_rank, options.group_size
        world = _world.meet_in_store(options.store, *place, options.timeout)
    if _run.is_active() and world.rank() == 0:
        info = query_group(adapter().handle(address_of(world)))
        announce(world.size(), info.backend, info.reason)
    return world


@functools.cache  # a program may start and destroy its group many times
def announce(size: int, backend: str, reason: str) -> None:
    ranks = "1 rank" if size == 1 else f"{size} ranks"
    nccl = ", nccl included," if _run.serves_nccl() else ""
    say(f"serving torch.distributed{nccl} on {ranks} with {backend}: {reason}")


def group_of(backend: _world.Backend, store: dist.Store) -> dist.ProcessGroup:
    """A process group that torch's tables do not list."""
    kind = dist.ProcessGroup.BackendType.CUSTOM
    group = dist.ProcessGroup(store, backend.rank(), backend.size())
    for device in DEVICES:
        group._register_backend(torch.device(device), kind, backend)
    group._set_default_backend(kind)
    return group


def backend_of(
    group: dist.ProcessGroup | None, device: torch.device = CPU
) -> _world.Backend | None:
    if not isinstance(group, dist.ProcessGroup) or device not in group._device_types:
        return None
    backend = group._get_backend(device)
    backend = getattr(backend, "wrapped_pg", backend)  # under TORCH_DISTRIBUTED_DEBUG=DETAIL
    return backend if backend.name() == NAME else None


def learn_target(group: dist.ProcessGroup | None) -> int:
    """The address of the group's backend, which is slow to ask for. Zero if it is not collshim."""
    backend = backend_of(group)
    if backend is None:
        return 0
    # Older releases split a group once for each kind of device, and keep only the first part.
    adapter().name_group(cast(dist.ProcessGroup, group).group_name, backend)
    key = id(group)
    watches[key] = weakref.ref(group, lambda _: (targets.pop(key, None), watches.pop(key, None)))
    targets[key] = address_of(backend)
    return targets[key]


def handle_of(group: dist.ProcessGroup | None) -> int:
    group = group or dist.group.WORLD
    target = targets.get(id(group)) or learn_target(group)
    if not target:
        problem = "this is not a collshim process group that this rank belongs to"
        if isinstance(group, dist.ProcessGroup):
            problem += f": its backend is {group._get_backend_name()}"
        raise ValueError(problem)
    return int(adapter().handle(target))


@atexit.register
def settle_at_exit() -> None:
    """A callback that runs while the interpreter shuts down would abort the process."""
    if adapter.cache_info().currsize:
        adapter().settle(uncaught_error() or "")
