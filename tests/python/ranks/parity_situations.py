"""Probes of what no single member shows: late peers, odd arguments, and ways to start a world."""

import contextlib
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from parity_probes import (
    CPU,
    MOMENT,
    PATIENCE,
    Probes,
    blank,
    blanks,
    c10d,
    ending_of,
    fresh_store,
    in_use,
    meet,
    mine,
    neighbours,
    rank_0_first,
    settings_of,
)
from torch.distributed import _functional_collectives as functional

PROBES = Probes()  # each gets a fresh group
WORLDS = Probes()  # each gets init_process_group with a store and a place, and the backend's name


def late_by(seconds):
    time.sleep(seconds if dist.get_rank() == 1 else 0)


@PROBES.add
def timeout_raised(_):
    dist.barrier()
    group = dist.new_group(timeout=timedelta(seconds=2))
    c10d._set_pg_timeout(timedelta(seconds=60), group)
    late_by(4)
    return in_use(group)


@PROBES.add
def timeout_lowered(group):
    c10d._set_pg_timeout(MOMENT, group)
    start = time.monotonic()
    ending = group.rank() == 0 and ending_of(lambda: in_use(group))
    return ending, time.monotonic() - start < PATIENCE.total_seconds() / 2


@PROBES.add
def timeout_lowered_under_a_pending_call(group):
    late_by(1.5)
    work = dist.all_reduce(tensor := mine(), group=group, async_op=True)
    c10d._set_pg_timeout(MOMENT, group)
    return work.wait(), tensor


@PROBES.add
def timeout_of_a_call_above_the_groups(group):
    c10d._set_pg_timeout(MOMENT, group)
    late_by(1.5)
    options = dist.AllreduceOptions()
    options.timeout = PATIENCE
    work = group.allreduce([tensor := mine()], options)
    return work.get_future().wait(), tensor


@PROBES.add
def timeout_of_a_barrier(group):
    return group.rank() == 0 and ending_of(lambda: dist.barrier(group, timeout=MOMENT))


@PROBES.add
def timeout_of_a_monitored_barrier(group):
    return group.rank() == 0 and ending_of(lambda: dist.monitored_barrier(group, MOMENT))


@PROBES.add
def timeout_of_a_receive(group):
    return group.rank() == 0 and ending_of(lambda: dist.irecv(blank(), 1, group).wait(MOMENT))


@PROBES.add
def wait_that_runs_out(group):
    with rank_0_first() as first:
        work = dist.all_reduce(tensor := mine(), group=group, async_op=True)
        early = first and [ending_of(lambda: work.wait(MOMENT)) for _ in range(2)]
        early = first and (early, work.is_completed())
    return early, work.wait(), tensor, in_use(group)


@PROBES.add
def work_of_a_synchronous_call(group):
    options = dist.AllreduceOptions()
    options.asyncOp = False
    return isinstance(group.allreduce([mine()], options), dist.Work)


@PROBES.add
def mixed_types_in_a_coalesced_gather(group):
    outputs = [blank(6), blank(9, torch.int64)]
    group.allgather_into_tensor_coalesced(outputs, [mine(), mine(3, torch.int64)]).wait()
    return outputs


@PROBES.add
def mixed_types_in_a_coalesced_reduce_scatter(group):
    outputs = [blank(), blank(1, torch.int64)]
    group.reduce_scatter_tensor_coalesced(outputs, [mine(6), mine(3, torch.int64)]).wait()
    return outputs


@PROBES.add
def another_type_received(group):
    before, after = neighbours()
    work = dist.irecv(tensor := blank(16, torch.uint8), before, group)
    dist.send(mine(4), after, group)
    return work.wait(), tensor


@PROBES.add
def another_type_broadcast(group):
    tensor = mine(4) if group.rank() == 0 else blank(16, torch.uint8)
    dist.broadcast(tensor, 0, group)
    return tensor


@PROBES.add
def several_tensors_reduced(group):
    group.allreduce(tensors := [mine(), 2 * mine()]).wait()
    return tensors


@PROBES.add
def several_tensors_broadcast(group):
    options = dist.BroadcastOptions()
    options.rootRank, options.rootTensor = 2, 1
    group.broadcast(tensors := [mine(), 2 * mine()], options).wait()
    return tensors


@PROBES.add
def several_tensors_gathered(group):
    outputs = [blanks() + blanks(), blanks() + blanks()]
    group.allgather(outputs, [mine(), 2 * mine()]).wait()
    return outputs


@PROBES.add
def sparse_call_returns_at_once(group):
    group.set_timeout(20 * MOMENT)
    with rank_0_first():
        work = group.allreduce([mine().to_sparse()])
    return work.get_future().wait()


@PROBES.add
def new_group_beside_a_pending_call(_):
    work = dist.get_rank() == 0 and dist.all_reduce(mine(), async_op=True)
    found = in_use(dist.new_group(timeout=PATIENCE))
    return found, (work or dist.all_reduce(mine(), async_op=True)).wait()


@PROBES.add
def split_outlives_its_parent(group):
    part = dist.split_group(group, [[0, 1], [2]])
    dist.destroy_process_group(group)
    return in_use(part), functional.all_reduce(mine(), "sum", part) + 0


@PROBES.add
def merge_of_separate_groups(group):
    part = dist.split_group(group, [[0], [1], [2]])
    store = fresh_store()
    if dist.get_rank() == 1:
        return None
    whole = part.merge_remote_group(store, 2, PATIENCE)
    return sorted(in_use(whole)[1])


@PROBES.add
def call_after_abort(group):
    group.abort()
    return in_use(group)


@PROBES.add
def call_after_shutdown(group):
    group.shutdown()
    return in_use(group)


@PROBES.add
def class_of_the_backend(group):
    return isinstance(group._get_backend(CPU), dist.ProcessGroupGloo)


@PROBES.add
def sharded_tensor_without_a_local_shard(group):
    from torch.distributed._shard import sharded_tensor, sharding_spec

    spec = sharding_spec.ChunkShardingSpec(0, ["rank:0/cpu"])
    return sharded_tensor.ones(spec, 2, process_group=group).device


@WORLDS.add
def defaults(start, backend):
    start(backend)
    return in_use(dist.group.WORLD), settings_of(dist.group.WORLD)


@WORLDS.add
def backend_for_a_device(start, backend):
    start(f"cpu:{backend}", timeout=PATIENCE)
    return in_use(dist.new_group([0, 2])), in_use(dist.split_group(None, [[1, 2]]))


@WORLDS.add
def pg_options(start, backend):
    options = dist.ProcessGroupGloo._Options()
    options._timeout = 2 * PATIENCE
    start(backend, timeout=PATIENCE, pg_options=options)
    return in_use(dist.group.WORLD), settings_of(dist.group.WORLD)


@WORLDS.add
def device_id(start, backend):
    start(backend, timeout=PATIENCE, device_id=torch.device("cpu", 0))
    dist.barrier()
    groups = dist.group.WORLD, dist.new_group(), dist.split_group(None, [[0, 2], [1]])
    return [(in_use(group), group.bound_device_id) for group in groups]


@WORLDS.add
def device_id_and_a_subgroup(start, backend):
    """Gloo lacks what torch calls on the other ranks, so its answer is that with no device_id."""
    start(backend, timeout=PATIENCE)
    if not isinstance(dist.group.WORLD._get_backend(CPU), dist.ProcessGroupGloo):
        dist.group.WORLD.bound_device_id = torch.device("cpu", 0)
    return in_use(dist.new_group([0, 2]))


@WORLDS.add
def local_synchronization(start, backend):
    start(backend, timeout=PATIENCE)
    return dist.get_rank() > 0 and in_use(dist.new_group([1, 2], use_local_synchronization=True))


@WORLDS.add
def abort_and_start_again(start, backend):
    start(backend, timeout=PATIENCE)
    store = fresh_store()
    dist.new_group()
    meet(store)
    c10d._abort_process_group()
    start(backend, timeout=PATIENCE, store=store)
    return in_use(dist.group.WORLD)


@WORLDS.add
def debug_detail(start, backend):
    with contextlib.ExitStack() as stack:
        stack.callback(dist.set_debug_level, dist.get_debug_level())
        dist.set_debug_level(dist.DebugLevel.DETAIL)  # as TORCH_DISTRIBUTED_DEBUG does
        start(backend, timeout=PATIENCE)
        c10d._set_pg_timeout(2 * PATIENCE)
        dist.all_reduce(tensor := mine())
        groups = dist.new_group([0, 1]), dist.split_group(None, [[0, 2], [1]])
        mismatch = ending_of(lambda: dist.all_reduce(mine(1 + dist.get_rank())))
        world = dist.group.WORLD
        found = tensor, list(map(in_use, groups)), mismatch, in_use(world), settings_of(world)
        return found, dist.monitored_barrier()


@WORLDS.add
def new_group_after_a_timeout(start, backend):
    start(backend, timeout=PATIENCE)
    store = fresh_store()
    if dist.get_rank() == 0:
        ending_of(lambda: dist.barrier(timeout=MOMENT))
    meet(store)
    return in_use(dist.new_group([0, 1], PATIENCE, use_local_synchronization=True))


@WORLDS.add
def reconfigure(start, backend):
    start(backend, timeout=PATIENCE, enable_reconfigure=True)
    store = fresh_store()
    rank = dist.get_rank()
    store.set(str(rank), dist._get_reconfigure_handle())
    dist._reconfigure(1, [store.get(str(each)).decode() for each in range(3)]).wait()
    return in_use(dist.group.WORLD)
