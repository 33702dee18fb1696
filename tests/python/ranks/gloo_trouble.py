"""Three ranks on torch's Gloo, of which one runs into the trouble that is named."""

import contextlib
import os
import resource
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from checks import report

import collshim.torch  # noqa: F401
from collshim.torch import _gloo

rank = int(os.environ["RANK"])


def thread_names():
    return [name.read_text().strip() for name in Path("/proc/self/task").glob("*/comm")]


def fail_to_start(store, name, seconds):
    try:
        dist.init_process_group(
            "collshim",
            store=dist.PrefixStore(name, store),
            rank=rank,
            world_size=3,
            timeout=timedelta(seconds=seconds),
        )
    except dist.DistBackendError as error:
        report(f"{name}: {error}".replace("\n", " "))
    assert "gloo_tcp_loop" not in thread_names()


def at_start():
    port = int(os.environ["MASTER_PORT"])
    store = dist.TCPStore("127.0.0.1", port, 3, is_master=rank == 0)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    if rank == 2:
        in_use = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
        resource.setrlimit(resource.RLIMIT_NOFILE, (in_use + 4, limits[1]))
    fail_to_start(store, "files", 60)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    if rank == 0:  # which holds the store
        _gloo.join = lambda *_: os.kill(os.getpid(), signal.SIGSTOP)
        store.set("holder", str(os.getpid()))
    holder = int(store.get("holder"))
    fail_to_start(store, "stop", 4)
    time.sleep(0.5)
    with contextlib.suppress(ProcessLookupError):
        os.kill(holder, signal.SIGKILL)


def with_offers():
    """Rank 2 dies with messages on offer to rank 0, which is stopped meanwhile."""
    dist.init_process_group("collshim", timeout=timedelta(seconds=20))
    survivors = dist.new_group([0, 1])
    processes = [None] * 3
    dist.all_gather_object(processes, os.getpid())
    report(f"threads that wait: {thread_names().count('collshim-wait')}")
    if rank == 2:
        time.sleep(0.3)
        os.kill(processes[0], signal.SIGSTOP)
        time.sleep(0.1)
        _ = [dist.isend(torch.ones(1), 0) for _ in range(4)]
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(1)
    os.kill(processes[0], signal.SIGCONT)
    time.sleep(0.3)
    tensor = torch.tensor([7 * rank])
    (dist.send if rank else dist.recv)(tensor, 1 - rank, group=survivors)
    dist.all_reduce(tensor, group=survivors)
    report(f"the survivors have {tensor.item()}")


{"at-start": at_start, "with-offers": with_offers}[sys.argv[1]]()
