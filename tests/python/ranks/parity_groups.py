"""A probe for each member of ProcessGroup and Backend. It gets the member and its owner."""

import functools
from datetime import timedelta

import torch
import torch.distributed as dist
from parity_probes import (
    CPU,
    PATIENCE,
    Probes,
    blank,
    blanks,
    c10d,
    call,
    ending_of,
    fresh_store,
    in_use,
    mine,
    neighbours,
    read,
    settings_of,
    shares,
)

C = torch._C._distributed_c10d
PROBES = Probes()
OPTIONS = Probes()

OPTIONS.of("_timeout", "_threads", "backend", "enable_reconfigure", "global_ranks_in_group")(read)
OPTIONS.of("group_name", "group_desc")(read)
OPTIONS.of("_devices")(lambda devices, _: len(devices))

PROBES.of("supports_abort_hooks", "supports_coalescing", "supports_reconfigure")(read)
PROBES.of("supports_shrinking", "supports_splitting", "supports_window")(read)
PROBES.of("_supports_time_estimate", "mem_allocator", "use_pg_for_symm_mem_rendezvous")(read)
PROBES.of("bound_device_id", "group_name", "group_desc")(read)
PROBES.of("rank", "size", "name", "_get_backend_name", "_has_hooks", "get_error")(call())
PROBES.of("_enable_collectives_timing", "_wait_for_pending_works", "memory_stats")(call())
PROBES.of("_start_time_estimate", "_end_time_estimate", "_set_sequence_number_for_group")(call())
PROBES.of("suspend", "resume", "new_window")(call())
PROBES.of("_add_ephemeral_timeout")(call(PATIENCE))
PROBES.of("_register_on_completion_hook")(call(print))
PROBES.of("register_abort_hook")(call(1, print))
PROBES.of("unregister_abort_hook", "unregister_pre_hook", "unregister_post_hook")(call(1))
PROBES.of("setUsePgForSymmMemRendezvous")(call(False))
PROBES.of("eager_connect_single_device", "supports_tensor_alloc")(call(torch.device("cpu", 0)))
PROBES.of("shrink")(call([2]))
PROBES.of("allocate_tensor")(lambda allocate, _: allocate(2, dtype=torch.int8, device=CPU).shape)
PROBES.of("options")(lambda options, _: isinstance(options, C.Backend.Options))
PROBES.of("_device_types")(lambda devices, _: sorted(device.type for device in devices))
PROBES.of("_id", "get_reconfigure_handle")(lambda method, _: bool(method()))
PROBES.of("get_backend", "_get_backend")(lambda find, _: in_use(find(CPU)))
PROBES.of("get_group_store")(lambda find, _: find().add(str(dist.get_rank()), 5))
PROBES.of("boxed", "unbox")(lambda _, group: in_use(group.unbox(group.boxed())))
PROBES.of("create_device")(lambda create, _: bool(create(hostname="127.0.0.1")))
PROBES.of("create_default_device")(lambda create, _: callable(create))
PROBES.of("reconfigure")(lambda _, owner: owner.supports_reconfigure)  # see the world of that name


@PROBES.of("_backend_id")
def types_with_a_backend(identify, group):
    kinds = group.BackendType.__members__.values()
    return sum(ending_of(functools.partial(identify, kind)) == "returns" for kind in kinds)


@PROBES.of("_register_backend", "_set_default_backend")
def wrap_backend(_, group):
    wrapper = dist.ProcessGroup(fresh_store(), group.rank(), group.size())
    wrapper._set_default_backend(wrapper.BackendType.GLOO)
    wrapper._register_backend(CPU, wrapper.BackendType.GLOO, group._get_backend(CPU))
    return in_use(wrapper)


@PROBES.of("_set_group_name", "_set_group_desc")
def rename(set_text, group):
    name = group.group_name
    set_text("renamed")
    found = group.group_name, group.group_desc
    group._set_group_name(name)
    return found


@PROBES.of("_set_group_uid")
def rename_backend(set_uid, backend):
    group = next(each for each in c10d._world.pg_map if each._get_backend(CPU) is backend)
    return rename(set_uid, group)


@PROBES.of("set_timeout", "_set_default_timeout")
def set_timeout(set_it, owner):
    set_it(timedelta(seconds=77.5))
    return settings_of(owner), in_use(owner)


@PROBES.of("abort", "shutdown")
def end_twice(end, _):
    return end(), end()


@PROBES.of("_get_sequence_number_for_group")
def sequence_numbers(number, owner):
    seen = [number()]
    for step in in_use, lambda _: owner.barrier().wait(), lambda _: exchange(owner.send, owner):
        step(owner)
        seen.append(number())
    return seen


@PROBES.of("register_pre_hook", "register_post_hook")
def hooks(register, group):
    seen = []
    register(1, lambda event: seen.append((event.name, event.async_op)))
    dist.all_reduce(mine(), group=group)
    dist.broadcast(mine(), 0, group=group, async_op=True).wait()
    return seen


@PROBES.of("_start_coalescing", "_end_coalescing")
def coalescing(_, owner):
    device = [CPU] if isinstance(owner, dist.ProcessGroup) else []
    owner._start_coalescing(*device)
    owner.allreduce([tensor := mine()])
    owner._end_coalescing(*device).wait()
    return tensor


@PROBES.of("split_group")
def split_group(split, _):
    part = split([2, 0], timeout=2 * PATIENCE, group_name="part", group_desc="two of three")
    return part and (in_use(part), settings_of(part), part.group_name, part.group_desc)


@PROBES.of("split")
def split(split_it, _):
    options = dist.ProcessGroupGloo._Options()
    options._timeout = 2 * PATIENCE
    options._devices = [dist.ProcessGroupGloo.create_device(hostname="127.0.0.1")]
    part = split_it(fresh_store(), [2, 0], options)
    return part and (in_use(part), settings_of(part))


@PROBES.of("merge_remote_group")
def merge_remote_group(merge, group):
    """Ranks are numbered as they arrive."""
    whole = merge(fresh_store(), group.size(), 2 * PATIENCE, "whole", "all three")
    rank, members = in_use(whole)
    return members[rank], sorted(members), settings_of(whole)[0], whole.group_name, whole.group_desc


@PROBES.of("merge")
def merge(merge_it, backend):
    return in_use(merge_it(fresh_store(), backend.options, neighbours()[1], backend.size()))


@PROBES.of("send", "recv", "recv_anysource")
def exchange(method, owner):
    before, after = neighbours()
    tensor = blank()
    source = [] if method.__name__ == "recv_anysource" else [before]
    receiving = (owner.recv if source else method)([tensor], *source, 7)
    return owner.send([mine()], after, 7).wait(), receiving.wait(), tensor


PROBES.of("barrier")(lambda barrier, _: barrier().wait())
PROBES.of("monitored_barrier")(call(PATIENCE))


def rooted(kind):
    options = kind()
    options.rootRank = 1
    return options


def on_root(value, elsewhere):
    return value if dist.get_rank() == 1 else elsewhere


def collective(names, make_arguments):
    """The outputs come first."""

    @PROBES.of(*names.split())
    def probe(method, _):
        arguments = make_arguments()
        return method(*arguments).wait(), arguments[0]


@PROBES.of("reduce")
def reduce(method, _):
    method([tensor := mine()], rooted(C.ReduceOptions)).wait()
    return on_root(tensor, None)  # Gloo leaves partial sums on the others


collective("allreduce allreduce_sparse", lambda: ([mine()], C.AllreduceOptions()))
collective("allreduce_coalesced", lambda: ([mine(), mine(3)], C.AllreduceCoalescedOptions()))
collective("broadcast", lambda: ([mine()], rooted(C.BroadcastOptions)))
collective("allgather", lambda: ([blanks()], [mine()]))
collective("_allgather_base all_gather_single", lambda: (blank(6), mine()))
collective("allgather_coalesced", lambda: ([[blank(), blank(1)] for _ in "abc"], [mine(), mine(1)]))
collective(
    "allgather_into_tensor_coalesced all_gather_single_coalesced",
    lambda: ([blank(6), blank(3)], [mine(), mine(1)]),
)
collective("gather", lambda: (on_root([blanks()], []), [mine()], rooted(C.GatherOptions)))
collective("gather_single gather_into_tensor", lambda: (blank(6), mine(), rooted(C.GatherOptions)))
collective("scatter", lambda: ([blank()], on_root([shares()], []), rooted(C.ScatterOptions)))
collective("reduce_scatter", lambda: ([blank()], [shares()]))
collective("_reduce_scatter_base reduce_scatter_single", lambda: (blank(), mine(6)))
collective(
    "reduce_scatter_tensor_coalesced reduce_scatter_single_coalesced",
    lambda: ([blank(), blank(1)], [mine(6), mine(3)]),
)
collective("alltoall", lambda: (blanks(), shares()))
collective("alltoall_base all_to_all_single", lambda: (blank(6), mine(6), [], []))
