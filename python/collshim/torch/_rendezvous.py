"""Gives torch a store, a rank and a size under any launcher, or under none."""

import os
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlparse

import torch.distributed as dist

from .._queries import is_mock, query_launch
from . import _world
from ._compile import say
from ._interrupt import aside, watch
from ._store import innermost, keep_in_step

Rendezvous = tuple[dist.Store, int, int]
Handler = Callable[..., Iterator[Rendezvous]]

# torch asks for its store before it makes a backend, so a world that had to meet in order to open
# the store waits here.
unclaimed: tuple[dist.Store, _world.Backend] | None = None


def around(torch_handler: Handler) -> Handler:
    """An env:// handler that leaves to torch's what torch's can do."""

    def handler(
        url: str, timeout: timedelta = dist.constants.default_pg_timeout, **options: object
    ) -> Iterator[Rendezvous]:
        query = dict(parse_qsl(urlparse(url).query))
        rank, size = find_place(query.get("rank"), query.get("world_size"))
        if has_master() and not is_mock():
            query.update(rank=str(rank), world_size=str(size))
            url = "env://?" + "&".join(f"{name}={value}" for name, value in query.items())
            yield from torch_handler(url, timeout=timeout, **options)
        else:
            yield meet(rank, size, timeout), rank, size

    return handler


def guarded(torch_handler: Handler) -> Handler:
    """Bounds the wait for torch's store by COLLSHIM_TIMEOUT, and gets past one that is ending."""

    def attempt(url: str, timeout: timedelta, options: dict[str, object]) -> Rendezvous:
        store, rank, size = aside(lambda: next(torch_handler(url, timeout=timeout, **options)))
        if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True":  # that outlives all ranks
            keep_in_step(store, rank, timeout)
        return store, rank, size

    def handler(
        url: str, timeout: timedelta = dist.constants.default_pg_timeout, **options: object
    ) -> Iterator[Rendezvous]:
        timeout = _world.for_store(timeout)
        if not options.pop("for_group", False):
            yield from torch_handler(url, timeout=timeout, **options)
            return
        start = time.monotonic()
        result = None
        try:
            result = attempt(url, timeout, options)
        except dist.DistNetworkError:
            timeout -= timedelta(seconds=time.monotonic() - start)
            if timeout <= timedelta(0):
                raise
        yield result or attempt(url, timeout, options)

    return handler


def for_group(url: str, *place: int, **options: Any) -> Iterator[Rendezvous]:
    """The rendezvous of init_process_group, which unlike others is one that every rank comes to."""
    if urlparse(url).scheme in ("env", "tcp"):
        options["for_group"] = True
    results: Iterator[Rendezvous] = dist.rendezvous(url, *place, **options)
    return results


def for_mpi(timeout: timedelta) -> Rendezvous:
    """As torch's MPI backend does, an MPI job ignores MASTER_ADDR, which may well be wrong."""
    launch = query_launch()
    if launch.mpi_job:
        return meet(launch.rank, launch.size, timeout), launch.rank, launch.size
    return next(for_group("env://", timeout=timeout))


def find_place(rank: str | None, size: str | None) -> tuple[int, int]:
    """The program's own arguments win over the launcher's."""
    if rank is not None and size is not None:
        return int(rank), int(size)
    if size is not None and os.environ.get("RANK", "").strip():
        return int(os.environ["RANK"]), int(size)
    if rank is not None and os.environ.get("WORLD_SIZE", "").strip():
        return int(rank), int(os.environ["WORLD_SIZE"])
    launch = query_launch()
    if launch.launcher == b"none" and size is None and has_master():
        say("MASTER_ADDR is set, but RANK and WORLD_SIZE are not, so this process runs alone")
    return int(rank or launch.rank), int(size or launch.size)


def has_master() -> bool:
    return all(os.environ.get(name, "").strip() for name in ("MASTER_ADDR", "MASTER_PORT"))


def meet(rank: int, size: int, timeout: timedelta) -> dist.Store:
    global unclaimed
    if size == 1 or is_mock():
        return dist.HashStore()
    watch()
    world, store = _world.meet_without_store(rank, size, timeout)
    unclaimed = store, world
    return store


def claim_world(store: dist.Store) -> _world.Backend | None:
    global unclaimed
    waiting, unclaimed = unclaimed, None
    return waiting[1] if waiting and waiting[0] is innermost(store) else None
