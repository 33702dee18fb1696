"""Makes a group of all ranks, with torch's store or, where torch cannot make one, before it."""

import functools
import os
import secrets
from collections.abc import Callable
from ctypes import create_string_buffer
from datetime import timedelta
from typing import Any

import torch.distributed as dist

from .._group import init
from .._library import Error, check, library, value_of
from .._queries import query_group
from . import _gloo
from ._adapter import adapter, address_of
from ._store import StoreExchange, innermost, open_store
from ._together import Exchange

Backend = Any  # c10d's class, which torch.distributed does not export
UNSET = timedelta(0)
LONGEST_SECONDS = 2e6  # torch polls with milliseconds in an int


def chosen(timeout: timedelta) -> timedelta:
    """torch passes its default where the program gave none, and COLLSHIM_TIMEOUT wins over that."""
    is_default = timeout == dist.constants.default_pg_timeout
    return UNSET if is_default and os.environ.get("COLLSHIM_TIMEOUT", "").strip() else timeout


def seconds_of(timeout: timedelta) -> float:
    """The same choice for the library, in torch's whole milliseconds. Zero leaves it unset."""
    return max(chosen(timeout) // timedelta(milliseconds=1), 0) / 1000


def for_store(timeout: timedelta) -> timedelta:
    """The same choice, for torch's own wait for its store. A world of one reads the setting."""
    if chosen(timeout) != UNSET:
        return timeout
    with init(backend="local", rank=0, size=1) as alone:
        return timedelta(seconds=min(alone.info().timeout, LONGEST_SECONDS))


def meet_in_store(store: dist.Store, rank: int, size: int, timeout: timedelta) -> Backend:
    create_world = adapter().create_world
    over_store = StoreExchange(store, rank, size)

    def connect(exchange: Exchange, seconds: float) -> object:
        ticket = secrets.token_hex(8).encode()  # the store may hold an earlier Gloo's addresses
        prefix = exchange(ticket, seconds)[: len(ticket)].decode()
        base = innermost(store)
        host = base.host if isinstance(base, dist.TCPStore) else ""
        address = adapter().choose_address(size, exchange, seconds, host)
        return _gloo.connect(
            dist.PrefixStore(prefix, store), exchange, rank, size, address, seconds
        )

    try:
        world = create_world(rank, size, seconds_of(timeout), over_store, connect)
    except dist.DistBackendError:
        over_store.leave()
        raise
    if over_store.round > 0:
        world.barrier().wait()  # rank 0 may hold the store, and must outlast its readers
    restart_numbering(world)
    return world


def meet_without_store(rank: int, size: int, timeout: timedelta) -> tuple[Backend, dist.Store]:
    """The library finds the peers, as it would for a C program, and they then open a store."""
    store = None

    def connect(exchange: Exchange, seconds: float) -> object:
        nonlocal store
        address = adapter().choose_address(size, exchange, seconds, "")
        store = open_store(exchange, rank, address, seconds)
        return _gloo.connect(
            dist.PrefixStore("collshim", store), exchange, rank, size, address, seconds
        )

    world = adapter().create_world(rank, size, seconds_of(timeout), None, connect)
    if store is None:
        info = query_group(adapter().handle(address_of(world)))
        address = "127.0.0.1" if info.nodes == 1 else address_for_store(world, info.timeout)
        store = open_store(exchange_over(world), rank, address, info.timeout)
    restart_numbering(world)
    return world, store


def restart_numbering(world: Backend) -> None:
    check(library().collshim_group_restart_numbering(adapter().handle(address_of(world))))


def address_for_store(world: Backend, timeout: float) -> str:
    """A job that does not run on Gloo is not refused for an interface that was meant for Gloo."""
    choose: Callable[[], str] = functools.partial(
        adapter().choose_address, world.size(), exchange_over(world), timeout, ""
    )
    try:
        return choose()
    except RuntimeError:  # on all ranks
        interface = os.environ.pop("GLOO_SOCKET_IFNAME", None)
    try:
        return choose()
    except RuntimeError as error:
        raise Error(f"rank 0 has no address for torch's store: {error}", "launch") from None
    finally:
        if interface is not None:
            os.environ["GLOO_SOCKET_IFNAME"] = interface


def exchange_over(world: Backend) -> Exchange:
    handle = adapter().handle(address_of(world))

    def exchange(mine: bytes, _: float) -> bytes:
        gathered = create_string_buffer(len(mine) * world.size())
        check(
            library().collshim_all_gather_into_tensor(
                handle, mine, gathered, len(mine), value_of("dtype", "uint8"), None
            )
        )
        return gathered.raw

    return exchange
