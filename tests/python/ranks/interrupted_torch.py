"""Ctrl-C, other signals and exceptions during torch's waits, on 2 ranks."""

import asyncio
import os
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

import checks
import torch
import torch.distributed as dist
from checks import raises
from ctrl_c import expect_interrupted, handled_by, late, press
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.nn.parallel import DistributedDataParallel

import collshim.torch

LONG = timedelta(seconds=100)


def start(name, rank):
    store = dist.FileStore(str(Path(os.environ["SCRATCH"], name)), 2)
    dist.init_process_group("collshim", store=store, rank=rank, world_size=2, timeout=LONG)


def interrupt_rank_zero(rank, prepare):
    """`prepare(group)` runs on both ranks, and returns what rank 0 alone then calls."""
    group = dist.new_group(timeout=LONG)
    call = prepare(group)
    dist.barrier()
    if rank == 0:
        expect_interrupted(call())
    dist.barrier()
    if rank == 1:
        with raises(dist.DistBackendError, "rank 0 was interrupted"):
            dist.recv(torch.zeros(1), 0, group, tag=9)


def check_waits_in_the_library(rank):
    data = torch.zeros(1 << 20)
    for wait in (
        lambda group: dist.all_reduce(data, group=group),
        lambda group: dist.barrier(group),
        lambda group: dist.monitored_barrier(group, LONG),
        lambda group: dist.recv(data, 1, group),
        lambda group: dist.send(data, 1, group),
        lambda group: collshim.torch.all_reduce(data, group=group),
        lambda group: (dist.barrier(group, async_op=True), dist.destroy_process_group(group)),
    ):
        interrupt_rank_zero(rank, lambda group, wait=wait: lambda: lambda: wait(group))
    interrupt_rank_zero(rank, lambda group: lambda: dist.barrier(group, async_op=True).wait)


def check_waits_for_futures(rank):
    def future_of(group):
        return dist.all_reduce(torch.zeros(4), group=group, async_op=True).get_future()

    interrupt_rank_zero(rank, lambda group: lambda: future_of(group).wait)
    interrupt_rank_zero(rank, lambda group: lambda: future_of(group).then(torch.Future.value).wait)


def check_end_of_a_backward_pass(rank):
    def prepare(group, hook):
        model = DistributedDataParallel(torch.nn.Linear(2, 2), process_group=group)
        if hook:
            model.register_comm_hook(group, hook)
        loss = model(torch.zeros(2)).sum()
        return lambda: (model, loss.backward)[1]

    for hook in (None, allreduce_hook):
        interrupt_rank_zero(rank, lambda group, hook=hook: prepare(group, hook))


def sums(rank):
    data = torch.ones(3)
    late(rank)
    dist.all_reduce(data, async_op=True).get_future().wait()
    assert (data == 2).all()


def check_interrupt_outside_a_wait_spoils_nothing(rank):
    if rank == 1:
        sums(rank)
        return
    data = torch.ones(3)
    future = dist.all_reduce(data, async_op=True).get_future()
    try:
        press()
        time.sleep(100)
    except KeyboardInterrupt:
        future.wait()
    assert (data == 2).all()


def check_handlers_that_do_not_raise(rank):
    heard = []
    for number, handler in (
        (signal.SIGINT, lambda *_: heard.append(1)),
        (signal.SIGINT, signal.SIG_IGN),
        (signal.SIGUSR1, lambda *_: heard.append(2)),
    ):
        with handled_by(handler, number):
            if rank == 0:
                press(number)
            sums(rank)
    assert heard == ([1, 2] if rank == 0 else [])


def check_handler_that_makes_calls_and_exits(rank):
    group, data = dist.new_group(), torch.ones(1)

    def finish(*_):
        dist.all_reduce(data, group=group)
        dist.destroy_process_group(group)
        sys.exit(3)

    with handled_by(finish), raises(SystemExit, "3"):
        if rank == 0:
            press()
        late(rank)
        dist.all_reduce(data, group=group)
        finish()
    assert data == 4


def check_ctrl_c_in_a_forked_child(rank):
    if (child := os.fork()) == 0:
        expect_interrupted(time.sleep, 100)
        os._exit(0)
    sums(rank)
    assert os.waitpid(child, 0)[1] == 0


def check_asyncio_keeps_its_signals(rank):
    async def main():
        heard = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, heard.set)
        dist.destroy_process_group()
        start("asyncio", rank)
        press(signal.SIGUSR1)
        await asyncio.wait_for(heard.wait(), 60)

    asyncio.run(main())


def check_exception_with_a_call_pending(rank):
    for peer_is_elsewhere in (False, True):
        group = dist.new_group(timeout=LONG)
        began = time.monotonic()
        with raises(*((dist.DistBackendError, "rank 0") if rank else (KeyError, "no such sample"))):
            try:
                if rank == 0:
                    dist.all_reduce(torch.ones(1), group=group, async_op=True)
                    raise KeyError("no such sample")
                dist.recv(torch.zeros(1), 0, None if peer_is_elsewhere else group)
            finally:
                dist.destroy_process_group()
        assert time.monotonic() - began < LONG.seconds / 3
        start(f"exception-{peer_is_elsewhere}", rank)


def check_new_group_without_its_peer(rank):
    dist.barrier()
    if rank == 0:
        expect_interrupted(dist.new_group)
    else:
        with raises(dist.DistBackendError, "rank 0 was interrupted"):
            dist.recv(torch.zeros(1), 0)
    dist.destroy_process_group()


def check_init_without_its_peer(rank):
    expect_interrupted(start, f"alone-{rank}", rank)
    os.environ["MASTER_PORT"] = str(int(os.environ["MASTER_PORT"]) + 10000 + rank)
    expect_interrupted(dist.init_process_group, "collshim")


dist.init_process_group("collshim", timeout=LONG)
checks.run_all(globals(), collshim.torch.info().backend, dist.get_rank())
