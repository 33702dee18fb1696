"""Between torch's key-value store and the library's exchange, in both directions."""

import contextlib
import secrets
import socket
import time
from datetime import timedelta

import torch
import torch.distributed as dist

from .._library import Error
from ._interrupt import watch
from ._stuck_store import cut_off_after
from ._together import Exchange, together

LONGEST_NAP = 0.05
LINGER_SECONDS = 2.0
PLACE_BYTES = 64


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
        self.absent: list[int] = []
        self.is_rival = False  # another process came first as this rank
        watch()

    @property
    def store(self) -> dist.Store:
        return dist.PrefixStore(self.prefix, self.lobby)

    def __call__(self, mine: bytes, timeout: float) -> bytes:
        try:
            with cut_off_after(innermost(self.lobby), timeout):
                return self.gather(mine, timeout)
        except dist.DistNetworkError as error:
            raise Error(
                f"the store was lost during start-up. If rank 0 holds it, that rank has ended or "
                f"is stopped. torch said: {error}"
            ) from None

    def leave(self) -> None:
        """After a failure. Rank 0 may hold the store, from which the others must learn of it."""
        deadline = time.monotonic() + LINGER_SECONDS
        with (
            contextlib.suppress(dist.DistError),
            cut_off_after(innermost(self.lobby), LINGER_SECONDS),
        ):
            if self.prefix and not self.is_rival:
                self.store.add("left", 1)
            while self.prefix and self.rank == 0 and time.monotonic() < deadline:
                if self.store.add("left", 0) >= self.size - len(self.absent):
                    break
                time.sleep(LONGEST_NAP)

    def gather(self, mine: bytes, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        if self.round == 0:
            self.prefix = secrets.token_hex(8) if self.rank == 0 else self.enter(deadline, timeout)
            self.is_rival = self.store.add(f"claims/{self.rank}", 1) > 1
            if self.is_rival:
                self.store.set("rival", str(self.rank))
                self.refuse_rivals()
        self.round += 1
        keys = [f"{self.round}/{rank}" for rank in range(self.size)]
        self.store.set(keys[self.rank], mine)
        if self.round == 1 and self.rank == 0:
            self.admit(deadline)
        absent = missing(self.store, keys, deadline)
        self.refuse_rivals()
        if absent:
            self.absent = absent
            raise timed_out(absent, timeout)
        messages = self.store.multi_get(keys)
        if odd := [rank for rank, message in enumerate(messages) if len(message) != len(mine)]:
            raise Error(f"the store holds a foreign value for {name_ranks(odd)}")
        return b"".join(messages)

    def admit(self, deadline: float) -> None:
        """Answers tickets until each rank is in. Old ones cannot be told from a rival's."""
        answered: set[str] = set()
        outside = list(range(1, self.size))
        nap = 0.001
        while outside and time.monotonic() < deadline:
            for ticket in self.latest_tickets() - answered:
                self.lobby.set(ticket, self.prefix)
                answered.add(ticket)
            time.sleep(nap)
            nap = min(2 * nap, LONGEST_NAP)
            outside = [rank for rank in outside if not self.store.check([f"1/{rank}"])]

    def latest_tickets(self) -> set[str]:
        keys = [f"tickets/{rank}" for rank in range(1, self.size)]
        lists = self.lobby.multi_get([key for key in keys if self.lobby.check([key])])
        return {ticket for tickets in lists for ticket in tickets.decode().split()[-2:]}

    def enter(self, deadline: float, timeout: float) -> str:
        ticket = secrets.token_hex(8)
        self.lobby.append(f"tickets/{self.rank}", f"{ticket} ")
        if missing(self.lobby, [ticket], deadline):
            tickets = [f"tickets/{rank}" for rank in range(self.size)]
            raise timed_out(missing(self.lobby, tickets, deadline), timeout)
        prefix: str = self.lobby.get(ticket).decode()
        return prefix

    def refuse_rivals(self) -> None:
        if self.store.check(["rival"]):
            raise Error(
                f"two processes came as rank {self.store.get('rival').decode()}. Give each its own "
                "RANK, and each job its own MASTER_PORT."
            )


def keep_in_step(store: dist.Store, rank: int, timeout: timedelta) -> None:
    """A rank that finds rank 0's store of an earlier group waits for rank 0 to come back to it.

    Raises DistNetworkError if rank 0 closes that store instead.
    """
    visit = store.add(f"collshim/visits/{rank}", 1)
    if rank == 0:
        store.set(f"collshim/opened/{visit}", "")
    elif visit > 1 and store.check([f"collshim/opened/{visit - 1}"]):
        seconds = timeout.total_seconds()
        if missing(store, [f"collshim/opened/{visit}"], time.monotonic() + seconds):
            raise timed_out([0], seconds)


def missing(store: dist.Store, keys: list[str], deadline: float) -> list[int]:
    """The places of the keys that are not set by the deadline. Nothing interrupts store.wait()."""
    start = time.monotonic()
    while not store.check(keys):
        now = time.monotonic()
        if now >= deadline:
            return [place for place, key in enumerate(keys) if not store.check([key])]
        time.sleep(min(0.001 + (now - start) / 8, 0.5, deadline - now))
    return []


def timed_out(absent: list[int], timeout: float) -> Error:
    return Error(
        f"start-up timed out: {name_ranks(absent)} did not answer within {timeout:.3g} s. "
        "Every rank must call init_process_group. Raise the timeout if one is only slow."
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


def open_store(exchange: Exchange, rank: int, address: str, timeout: float) -> dist.Store:
    """Starts a TCPStore on rank 0 and joins it, for ranks that have met without MASTER_ADDR."""
    limit = timedelta(seconds=timeout)
    served = together(exchange, timeout, lambda: serve(address, limit) if rank == 0 else None)
    place = "" if served is None else f"{address} {served.port}"
    host, port = exchange(place.encode().ljust(PLACE_BYTES), timeout).decode().split()
    store = together(
        exchange, timeout, lambda: join(host, int(port), limit / 2) if served is None else served
    )
    store.set_timeout(limit)
    return store


def serve(address: str, timeout: timedelta) -> dist.TCPStore:
    family, _, _, _, place = socket.getaddrinfo(address, 0)[0]
    listener = socket.create_server(place, family=family, backlog=socket.SOMAXCONN)
    return dist.TCPStore(
        address,
        listener.getsockname()[1],
        is_master=True,
        timeout=timeout,
        wait_for_workers=False,
        master_listen_fd=listener.detach(),
        use_libuv=torch.__version__ >= (2, 8),  # before that, it takes no listening socket
    )


def join(host: str, port: int, timeout: timedelta) -> dist.TCPStore:
    try:
        # TCPStore would retry a refused connection until its timeout.
        socket.create_connection((host, port), min(timeout.total_seconds(), 30)).close()
        return dist.TCPStore(host, port, timeout=timeout)
    except (OSError, dist.DistError) as error:
        raise Error(
            f"rank 0's store on port {port} of {host} cannot be reached: {error}. Set MASTER_ADDR "
            "and MASTER_PORT to an address of rank 0 that all ranks can reach.",
            "launch",
        ) from None
