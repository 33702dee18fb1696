"""Connects PyTorch's own Gloo, for jobs whose nodes have no MPI between them."""

import os
from datetime import timedelta

import torch.distributed as dist

from .._library import Error
from ._compile import adapter
from ._store import Exchange, innermost


def connect(store: dist.Store, exchange: Exchange, rank: int, size: int, timeout: float) -> object:
    if not dist.is_gloo_available():
        raise Error("this torch has no Gloo. Start the job with mpirun or srun --mpi=pmix.")
    gloo = dist.ProcessGroupGloo
    limit = timedelta(seconds=timeout)
    address = choose_address(store, exchange, size, timeout)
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


def choose_address(store: dist.Store, exchange: Exchange, size: int, timeout: float) -> str | None:
    """torch would take the address of the host's name, even if that is loopback.

    None leaves GLOO_SOCKET_IFNAME to torch, which uses every interface of a list.
    """
    base = innermost(store)
    host = base.host if isinstance(base, dist.TCPStore) else ""
    address: str = adapter().choose_address(size, exchange, timeout, host)  # all ranks take part
    return None if os.environ.get("GLOO_SOCKET_IFNAME", "").strip() else address
