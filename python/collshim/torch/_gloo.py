"""Connects PyTorch's own Gloo, for jobs whose nodes have no MPI between them."""

import os
import socket
from datetime import timedelta

import torch.distributed as dist

from .._library import Error
from . import _addresses
from ._store import Exchange, innermost


def connect(store: dist.Store, exchange: Exchange, rank: int, size: int, timeout: float) -> object:
    if not dist.is_gloo_available():
        raise Error("this torch has no Gloo. Start the job with mpirun or srun --mpi=pmix.")
    gloo = dist.ProcessGroupGloo
    limit = timedelta(seconds=timeout)
    address = choose_address(store, exchange, timeout)
    try:
        if address is None:
            return gloo(store, rank, size, limit)
        options = gloo._Options()
        options._devices = [gloo.create_device(hostname=address)]
        options._timeout = limit
        options._threads = 1  # they run Gloo's collectives, which are not used
        return gloo(store, rank, size, options)
    except RuntimeError as error:
        raise Error(
            f"Gloo cannot connect from {address or 'its default address'}: {error}. Set "
            "GLOO_SOCKET_IFNAME to the interface that joins the hosts."
        ) from None


def choose_address(store: dist.Store, exchange: Exchange, timeout: float) -> str | None:
    """This host's address on the network of the store. None leaves the choice to torch.

    torch would take the address of the host's name, even if that is loopback.
    """
    base = innermost(store)
    if isinstance(base, dist.TCPStore):
        known = _addresses.resolve(base.host)
    else:
        known = _addresses.of_this_host()[0]
    # The store's own host may know it as loopback, so another rank's view is needed.
    gathered = exchange(socket.inet_aton(known or _addresses.LOOPBACK), timeout)
    views = (socket.inet_ntoa(gathered[i : i + 4]) for i in range(0, len(gathered), 4))
    anchor = next((view for view in views if not _addresses.is_loopback(view)), known)
    if anchor is None or os.environ.get("GLOO_SOCKET_IFNAME"):
        return None
    return _addresses.toward(anchor)
