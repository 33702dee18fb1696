"""Split and merged groups under each launcher, and what of them has no counterpart on Gloo."""

import time

import torch
import torch.distributed as dist
from checks import raises
from parity_probes import CPU, MOMENT, PATIENCE, fresh_store, in_use
from torch_checks import main, same, total, values

import collshim.torch


def check_operators_find_a_part(rank, size):
    part = dist.split_group(None, [[1, 0], [2]])
    tensor = values(rank, 4)
    torch.ops.collshim.all_reduce_(tensor, "sum", part.group_name)
    same(tensor, total(2, 4) if rank < 2 else values(2, 4))
    assert collshim.torch.info(part).node_size <= part.size()


def check_merge_in_another_order(rank, size):
    backend = dist.group.WORLD._get_backend(CPU)
    merged = backend.merge(fresh_store(), backend.options, size - 1 - rank, size)
    assert in_use(merged) == (size - 1 - rank, [2, 1, 0])


def check_merge_of_some_ranks(rank, size):
    store = fresh_store()
    if rank > 0:
        merged = dist.group.WORLD.merge_remote_group(store, 2, PATIENCE, "merged")
        same(collshim.torch.all_reduce(values(rank, 4), group=merged), total(3, 4) - values(0, 4))


def check_merge_that_nobody_joins(rank, size):
    start = time.monotonic()
    store = dist.PrefixStore(str(rank), fresh_store())
    with raises(dist.DistBackendError, "timed out: rank 1"):
        dist.group.WORLD.merge_remote_group(store, 2, MOMENT)
    assert time.monotonic() - start < PATIENCE.total_seconds()


def check_split_with_a_stranger(rank, size):
    with raises(dist.DistBackendError, "there is no rank 7 in a group of 3"):
        dist.group.WORLD.split_group([rank, 7])
    assert in_use(dist.group.WORLD) == (rank, [0, 1, 2])


def check_other_backends_gain_no_member(rank, size):
    gloo = dist.new_group(backend="gloo")._get_backend(CPU)
    assert hasattr(dist.group.WORLD._get_backend(CPU), "perform_nocolor_split")
    assert not hasattr(gloo, "perform_nocolor_split")


main(globals())
