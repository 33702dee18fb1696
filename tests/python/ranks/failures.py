"""Failures that the process survives, on 3 ranks. Each one spoils a group of its own."""

import contextlib
import os
import threading
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from checks import raises
from torch.distributed import DistBackendError, ReduceOp
from torch.nn.parallel import DistributedDataParallel
from torch_checks import main, same, total, values

import collshim.torch

SHORT = timedelta(seconds=0.5)


def check_evaluation_on_rank_zero_alone(rank, size):
    group = dist.new_group()
    calls = (
        r"rank 0 called all_gather_into_tensor\(int64, 2\)",
        r"ranks 1-2 called all_reduce\(float32, 6145, sum\)",
    )
    with raises(DistBackendError, *calls):
        if rank == 0:
            dist.all_gather_into_tensor(torch.zeros(2 * size).long(), torch.zeros(2).long(), group)
        else:
            dist.all_reduce(torch.zeros(6145), group=group)
    with raises(DistBackendError, *calls):
        dist.barrier(group)


def check_calls_that_differ(rank, size):
    odd = rank == 1
    for shown, call in {
        ("100", "200"): lambda g: dist.all_reduce(torch.zeros(200 if odd else 100), group=g),
        (", 0,", ", 4,"): lambda g: dist.all_reduce(torch.zeros(0 if odd else 4), group=g),
        ("float32", "int32"): lambda g: dist.all_reduce(
            torch.zeros(4, dtype=torch.int32 if odd else torch.float32), group=g
        ),
        ("sum", "max"): lambda g: dist.all_reduce(
            torch.zeros(4), ReduceOp.MAX if odd else ReduceOp.SUM, g
        ),
        ("root.0", "root.1"): lambda g: dist.broadcast(torch.zeros(4), int(odd), g),
    }.items():
        with raises(DistBackendError, "differs between ranks", *shown):
            call(dist.new_group())


def check_error_reaches_work_and_future(rank, size):
    work = dist.all_reduce(torch.zeros(1 + rank), group=dist.new_group(), async_op=True)
    with raises(RuntimeError, "differs between ranks"):
        work.get_future().wait()
    with raises(DistBackendError, "differs between ranks"):
        work.wait()
    assert work.is_completed()


def check_error_reaches_ddp_backward(rank, size):
    group = dist.new_group()
    model = DistributedDataParallel(torch.nn.Linear(2, 2), process_group=group)
    with raises(RuntimeError, "rank 0 called barrier"):
        if rank == 0:
            dist.barrier(group)
        else:
            model(torch.zeros(2)).sum().backward()


def check_message_longer_than_its_buffer(rank, size):
    group, whole = dist.new_group([0, 1]), torch.zeros(8)
    if rank == 0:
        dist.isend(values(0, 8), 1, group)
    elif rank == 1:
        with raises(DistBackendError, "8", "4"):
            dist.recv(whole[:4], 0, group)
        assert not whole[4:].any()


def expect_rank_one_missed(rank, group, call):
    if rank != 1:
        with raises(DistBackendError, "timed out", "rank 1"):
            call()
        with raises(DistBackendError, "timed out"):
            dist.barrier(group)
    dist.barrier()


def check_group_timeout(rank, size):
    group = dist.new_group(timeout=SHORT)
    expect_rank_one_missed(rank, group, lambda: dist.all_reduce(torch.zeros(4), group=group))


def check_timeout_covers_making_the_group(rank, size):
    backend = dist.group.WORLD._get_backend(torch.device("cpu"))
    usual = timedelta(seconds=collshim.torch.info().timeout)
    dist.barrier()
    backend.set_timeout(SHORT / 5)
    time.sleep(0.5 * (rank == 1))
    group = dist.new_group(timeout=timedelta(seconds=77))
    backend.set_timeout(usual)
    assert collshim.torch.info(group).timeout == 77


def check_wait_that_runs_out_leaves_its_call_pending(rank, size):
    group, tensor, message = dist.new_group(), values(rank, 4), torch.zeros(2)
    if rank == 1:
        dist.barrier()
        dist.send(values(1, 2), 0, group)
    works = [dist.all_reduce(tensor, group=group, async_op=True)]
    if rank == 0:
        works.append(dist.irecv(message, 1, group))
    if rank != 1:
        for work in 2 * works:
            with raises(DistBackendError, "Timed out waiting 50ms", "timed out", "timeout"):
                work.wait(SHORT / 10)
        dist.barrier()
    assert all(work.wait(timedelta(minutes=1)) for work in works)
    same(tensor, total(size, 4))
    same(message, values(1, 2) * (rank == 0))


def check_group_timeout_ends_a_loop_of_short_waits(rank, size):
    def poll():
        work = dist.barrier(group, async_op=True)
        while not work.is_completed():
            with contextlib.suppress(DistBackendError):
                work.wait(SHORT / 10)
        work.wait()

    group = dist.new_group(timeout=SHORT)
    expect_rank_one_missed(rank, group, poll)


def check_call_timeout(rank, size):
    group, options = dist.new_group(), dist.AllreduceOptions()
    options.timeout, options.asyncOp = SHORT, False
    expect_rank_one_missed(rank, group, lambda: group.allreduce([torch.zeros(4)], options))


def check_monitored_barrier(rank, size):
    group = dist.new_group()
    dist.monitored_barrier(group, timedelta(minutes=1))
    expect_rank_one_missed(rank, group, lambda: dist.monitored_barrier(group, SHORT))


def check_abort_releases_a_waiter(rank, size):
    group = dist.new_group()
    dist.barrier()
    if rank == 0:
        threading.Timer(0.2, group.abort).start()
    if rank != 1:
        with raises(DistBackendError, "aborted"):
            dist.all_reduce(torch.zeros(4), group=group)


def check_peers_that_have_left(rank, size):
    group = dist.new_group()
    if rank == 0:
        with raises(DistBackendError, "ha(s|ve) left"):
            dist.barrier(group)
    else:
        dist.destroy_process_group(group)
        with raises(DistBackendError, "destroyed"):
            group.barrier()


def check_late_rank_is_no_error(rank, size):
    time.sleep(0.3 * (rank == 1))
    tensor = values(rank, 5)
    dist.all_reduce(tensor)
    same(tensor, total(size, 5))


def check_forked_child(rank, size):
    if (child := os.fork()) == 0:
        try:
            dist.all_reduce(torch.zeros(4))
        except DistBackendError as error:
            os._exit(0 if "fork" in str(error) else 2)
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    dist.barrier()


def check_flight_record(rank, size):
    folder = Path(os.environ["SCRATCH"], "trace")
    dist.all_reduce(torch.zeros(123))
    collshim.torch.write_trace(folder)
    (record,) = folder.glob(f"*-rank{rank}.trace")
    assert "all_reduce(float32, 123, sum)" in record.read_text()


main(globals())
