"""Connects PyTorch's own Gloo, for jobs whose nodes have no MPI between them."""

import contextlib
import os
import signal
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import torch.distributed as dist

from .._library import Error
from ._store import innermost
from ._stuck_store import cut_off_after
from ._together import Exchange, limit_advice, together

# Gloo waits for a connection five times as long as it is told, and for the store only once.
CONNECT_FACTOR = 5
SHORTEST_CONNECT_SECONDS = 5.0
LONGEST_CONNECT_SECONDS = 60.0  # and a little for each rank
SPARE_DESCRIPTORS = 6  # of a device, beside one for each peer


def connect(
    store: dist.Store, exchange: Exchange, rank: int, size: int, address: str, timeout: float
) -> object:
    if not dist.is_gloo_available():
        raise Error("this torch has no Gloo. Start the job with mpirun or srun --mpi=pmix.")
    more = os.environ.get("GLOO_SOCKET_IFNAME", "").replace(",", " ").split()[1:256]
    more = more[: min(exchange(bytes([len(more)]), timeout))]  # all ranks need equally many
    seconds = min(max(timeout / 2, SHORTEST_CONNECT_SECONDS), LONGEST_CONNECT_SECONDS + size / 10)
    patience = max(timeout, seconds + 2)  # ranks that give up must be in time to say so

    options = dist.ProcessGroupGloo._Options()
    options._timeout = timedelta(seconds=seconds / CONNECT_FACTOR)
    options._threads = 1  # they run Gloo's collectives, which are not used
    try:
        options._devices = together(exchange, timeout, lambda: open_devices(address, more, size))
        with cut_off_after(innermost(store), patience):
            return together(exchange, patience, lambda: join(store, rank, size, options, address))
    except BaseException:
        options._devices = []  # or a traceback would keep their threads and ports
        raise


def open_devices(address: str, interfaces: list[str], size: int) -> list[Any]:
    require_descriptors((1 + len(interfaces)) * (size - 1 + SPARE_DESCRIPTORS))
    return [open_device(hostname=address), *(open_device(interface=name) for name in interfaces)]


def require_descriptors(count: int) -> None:
    """Gloo ends the process if it cannot accept a connection."""
    with contextlib.ExitStack() as opened:
        for _ in range(count):
            try:
                opened.callback(os.close, os.open("/", os.O_PATH))
            except OSError as error:
                raise Error(
                    f"connecting takes {count} more descriptors: {error.strerror}"
                ) from None


def open_device(**place: str) -> Any:
    """A lazy device connects to a peer when it is first named, so it never hears "any source"."""
    create = dist.ProcessGroupGloo.create_device
    eager = {"lazy_init": False} if "lazy_init" in (create.__doc__ or "") else {}
    with no_signals():
        try:
            return create(**place, **eager)
        except RuntimeError as error:
            raise Error(f"Gloo cannot start at {''.join(place.values())}: {error}") from None


@contextlib.contextmanager
def no_signals() -> Iterator[None]:
    """A device's thread inherits the mask. It writes to sockets without MSG_NOSIGNAL."""
    wanted = signal.valid_signals() - {signal.SIGSEGV, signal.SIGBUS}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def join(store: dist.Store, rank: int, size: int, options: Any, address: str) -> object:
    try:
        return dist.ProcessGroupGloo(store, rank, size, options)
    except RuntimeError as error:
        if limit_advice(error):
            raise Error(f"Gloo cannot start: {error}") from None
        raise Error(
            f"Gloo cannot connect from {address}, though all ranks are alive. Open the firewall "
            "between them, or set GLOO_SOCKET_IFNAME to an interface on which all hosts reach "
            f"each other. Gloo said: {error}",
            "launch",
        ) from None
