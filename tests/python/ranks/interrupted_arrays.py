"""Ctrl-C, other signals and exceptions during waits of the Python API, on 2 ranks."""

import os
import signal
import sys
import time

import checks
import numpy as np
from checks import raises
from ctrl_c import expect_interrupted, handled_by, late, press

import collshim


def copy_of(world):
    group = world.create([0, 1])
    world.barrier()
    return group


def check_every_wait(world):
    data = np.zeros(1 << 20)
    for wait in (
        lambda group: group.all_reduce(data),
        lambda group: group.all_reduce(data, async_op=True).wait(),
        lambda group: group.barrier(async_op=True).wait(100),
        lambda group: group.monitored_barrier(100),
        lambda group: group.recv(data, 1),
        lambda group: group.send(data, 1),
        lambda group: group.create([0, 1]),
        lambda group: (group.barrier(async_op=True), group.destroy()),
    ):
        group = copy_of(world)
        if world.rank == 0:
            expect_interrupted(wait, group)
        world.barrier()
        if world.rank == 1:
            with raises(collshim.Error, "rank 0 was interrupted"):
                group.recv(np.zeros(1), 0, tag=9)
        group.destroy()


def check_interrupt_outside_a_wait_spoils_nothing(world):
    if world.rank == 0:
        expect_interrupted(time.sleep, 100)
    late(world.rank)
    world.barrier()


def check_handlers_that_do_not_raise(world):
    heard = []
    for number, handler in (
        (signal.SIGINT, lambda *_: heard.append(1)),
        (signal.SIGINT, signal.SIG_IGN),
        (signal.SIGUSR1, lambda *_: heard.append(2)),
    ):
        with handled_by(handler, number):
            data = np.ones(3)
            if world.rank == 0:
                press(number)
            late(world.rank)
            world.all_reduce(data)
            assert (data == 2).all()
    assert heard == ([1, 2] if world.rank == 0 else [])


def check_handler_that_makes_calls_and_exits(world):
    group, data = copy_of(world), np.ones(1)

    def finish(*_):
        group.all_reduce(data)
        group.destroy()
        sys.exit(3)

    with handled_by(finish), raises(SystemExit, "3"):
        if world.rank == 0:
            press()
        late(world.rank)
        group.all_reduce(data)
        finish()
    assert data == 4
    with raises(collshim.Error, "destroyed"):
        group.barrier()


def check_forked_child(world):
    if (child := os.fork()) == 0:
        expect_interrupted(time.sleep, 100)
        os._exit(0)
    late(world.rank)
    world.barrier()
    assert os.waitpid(child, 0)[1] == 0


def check_exception_with_a_call_pending(world):
    for peer_is_elsewhere in (False, True):
        group, other = copy_of(world), copy_of(world)
        if world.rank == 0:
            with raises(KeyError, "no such sample"):
                try:
                    group.all_reduce(np.ones(1), async_op=True)
                    raise KeyError("no such sample")
                finally:
                    group.destroy()
        else:
            with raises(collshim.Error, "rank 0"):
                (other if peer_is_elsewhere else group).recv(np.zeros(1), 0)
            group.destroy()
        other.destroy()


def check_init_without_its_peer(world):
    os.environ["MASTER_PORT"] = str(int(os.environ["MASTER_PORT"]) + 10000 + world.rank)
    expect_interrupted(collshim.init)


with collshim.init(timeout=100) as everyone:
    checks.run_all(globals(), everyone.info().backend, everyone)
    everyone.barrier()
