"""Between torch's key-value store and the library's exchange, in both directions."""

import json
import secrets
import socket
import time
from collections.abc import Callable
from datetime import timedelta

import torch.distributed as dist

from .._library import Error
from . import _addresses

# Gathers one message, of the same length everywhere, from every rank within some seconds.
Exchange = Callable[[bytes, float], bytes]

PIECE_BYTES = 64
LONGEST_NAP = 0.05
PROBE_SECONDS = 3.0


class StoreExchange:
    """An Exchange over a store.

    torchrun's store outlives process groups and restarts, and nodes do not agree on how many of
    those there have been. So rank 0 picks a fresh prefix for the keys. Each rank posts a random
    ticket, and reads the prefix from a key of that name, which nothing earlier can have set.
    """

    def __init__(self, store: dist.Store, rank: int, size: int) -> None:
        self.lobby = dist.PrefixStore("collshim", store)
        self.prefix = ""  # known from the first round on
        self.rank = rank
        self.size = size
        self.round = 0

    @property
    def store(self) -> dist.Store:
        return dist.PrefixStore(self.prefix, self.lobby)

    def __call__(self, mine: bytes, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        if self.round == 0:
            self.prefix = secrets.token_hex(8) if self.rank == 0 else self.enter(deadline, timeout)
        self.round += 1
        keys = [f"{self.round}/{rank}" for rank in range(self.size)]
        self.store.set(keys[self.rank], mine)
        if self.round == 1 and self.rank == 0:
            self.admit(deadline)
        if absent := missing(self.store, keys, deadline):
            raise timed_out(absent, timeout)
        messages = self.store.multi_get(keys)
        if odd := [rank for rank, message in enumerate(messages) if len(message) != len(mine)]:
            raise Error(f"the store holds a foreign value for {name_ranks(odd)}")
        return b"".join(messages)

    def admit(self, deadline: float) -> None:
        """Answers tickets until each rank is in. An old ticket may be replaced at any time."""
        outside = list(range(1, self.size))
        nap = 0.001
        while outside and time.monotonic() < deadline:
            for rank in outside:
                if self.lobby.check([f"ticket/{rank}"]):
                    self.lobby.set(self.lobby.get(f"ticket/{rank}").decode(), self.prefix)
            time.sleep(nap)
            nap = min(2 * nap, LONGEST_NAP)
            outside = [rank for rank in outside if not self.store.check([f"1/{rank}"])]

    def enter(self, deadline: float, timeout: float) -> str:
        ticket = secrets.token_hex(8)
        self.lobby.set(f"ticket/{self.rank}", ticket)
        if missing(self.lobby, [ticket], deadline):
            tickets = [f"ticket/{rank}" for rank in range(self.size)]
            raise timed_out(missing(self.lobby, tickets, deadline), timeout)
        prefix: str = self.lobby.get(ticket).decode()
        return prefix


def keep_in_step(store: dist.Store, rank: int, timeout: timedelta) -> None:
    """A rank that finds rank 0's store of an earlier group waits for rank 0 to come back to it.

    Raises DistNetworkError if rank 0 closes that store instead.
    """
    visit = store.add(f"collshim/visits/{rank}", 1)
    if rank == 0:
        store.set(f"collshim/opened/{visit}", "")
    elif visit > 1 and store.check([f"collshim/opened/{visit - 1}"]):
        try:
            store.wait([f"collshim/opened/{visit}"], timeout)
        except dist.DistStoreError:
            raise timed_out([0], timeout.total_seconds()) from None


def missing(store: dist.Store, keys: list[str], deadline: float) -> list[int]:
    """The places of the keys that are not set by the deadline."""
    try:
        store.wait(keys, timedelta(seconds=max(deadline - time.monotonic(), 0.001)))
    except RuntimeError:
        return [place for place, key in enumerate(keys) if not store.check([key])]
    return []


def timed_out(absent: list[int], timeout: float) -> Error:
    return Error(
        f"start-up timed out: {name_ranks(absent)} did not answer within {timeout:.3g} s. "
        "Every rank must call init_process_group."
    )


def name_ranks(ranks: list[int]) -> str:
    """As the library does: "rank 1", or "ranks 1-3, 7"."""
    runs: list[list[int]] = []
    for rank in ranks:
        if runs and runs[-1][1] == rank - 1:
            runs[-1][1] = rank
        else:
            runs.append([rank, rank])
    listed = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
    return f"rank {listed}" if len(ranks) == 1 else f"ranks {listed}"


def innermost(store: dist.Store) -> dist.Store:
    while isinstance(store, dist.PrefixStore):
        store = store.underlying_store
    return store


def open_store(
    exchange: Exchange, rank: int, timeout: float, *, one_node: bool = False
) -> dist.Store:
    """Starts a TCPStore on rank 0 and joins it, for ranks that have met without MASTER_ADDR."""
    store, address = serve(timeout, one_node=one_node) if rank == 0 else (None, b"")
    # Rank 0's address goes out in small pieces, since each exchange carries one from every rank.
    received = b""
    while not received.endswith(b"\n"):
        piece = address[len(received) :][:PIECE_BYTES].ljust(PIECE_BYTES, b"\n")
        received += exchange(piece, timeout)[:PIECE_BYTES]
    hosts, port, token = json.loads(received)
    if store is None:
        store = join(hosts, port, token, timeout)

    joined = exchange(bytes([store is not None]), timeout)
    if store is None or not all(joined):
        stranded = [rank for rank, success in enumerate(joined) if not success]
        raise Error(
            f"{name_ranks(stranded)} cannot reach rank 0's store on port {port} of "
            f"{', '.join(hosts)}. Set MASTER_ADDR and MASTER_PORT to an address of rank 0 that "
            "all ranks can reach.",
            "launch",
        )
    return store


def serve(timeout: float, *, one_node: bool) -> tuple[dist.Store, bytes]:
    hosts = [_addresses.LOOPBACK] if one_node else _addresses.of_this_host()
    listener = socket.create_server((hosts[0] if one_node else "", 0), backlog=socket.SOMAXCONN)
    port = listener.getsockname()[1]
    store = dist.TCPStore(
        _addresses.LOOPBACK,
        port,
        is_master=True,
        timeout=timedelta(seconds=timeout),
        wait_for_workers=False,
        master_listen_fd=listener.detach(),
    )
    token = secrets.token_hex(8)
    store.set(token, "")
    return store, json.dumps([hosts, port, token]).encode() + b"\n"


def join(hosts: list[str], port: int, token: str, timeout: float) -> dist.Store | None:
    """The token tells rank 0 from another machine that has the same private address."""
    for host in hosts:
        try:
            # TCPStore would retry a refused connection until its timeout.
            socket.create_connection((host, port), min(timeout, PROBE_SECONDS)).close()
            store = dist.TCPStore(host, port, timeout=timedelta(seconds=timeout))
            if store.check([token]):
                return store
        except (OSError, dist.DistError):
            continue
    return None
