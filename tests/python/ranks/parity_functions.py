"""A probe for each function of torch.distributed. It gets the function and a fresh group."""

from datetime import timedelta

import torch
import torch.distributed as dist
from parity_probes import (
    CPU,
    PATIENCE,
    Probes,
    blank,
    blanks,
    call,
    in_use,
    mine,
    neighbours,
    settings_of,
    shares,
)

PROBES = Probes()

# These reach no backend. The last is probed by each of parity_situations.WORLDS.
WITHOUT_A_BACKEND = [
    "GroupName",
    "breakpoint",
    "get_debug_level",
    "set_debug_level",
    "set_debug_level_from_env",
    "get_node_local_rank",
    "is_available",
    "is_mpi_available",
    "is_nccl_available",
    "is_ucc_available",
    "is_xccl_available",
    "is_torchelastic_launched",
    "register_rendezvous_handler",
    "rendezvous",
    "supports_complex",
    "init_process_group",
]

PROBES.of("is_initialized", "is_gloo_available", "get_pg_count")(call())
PROBES.of("is_backend_available")(lambda is_available, _: is_available(dist.get_backend()))
PROBES.of("get_default_backend_for_device")(call("cpu"))
PROBES.of("_add_ephemeral_timeout_for_all_pgs")(call(PATIENCE))
PROBES.of("get_global_rank", "get_group_rank")(lambda translate, group: translate(group, 1))
PROBES.of("get_backend_impl")(lambda find, group: in_use(find(group, CPU)))
PROBES.of("_get_process_group_store")(lambda find, group: find(group).add(str(group.rank()), 5))
PROBES.of("_get_pg_config")(lambda describe, group: describe(group))
PROBES.of("shrink_group")(lambda shrink, group: in_use(shrink([2], group)))
PROBES.of("monitored_barrier")(lambda wait, group: wait(group, PATIENCE, wait_all_ranks=True))


@PROBES.of("get_rank", "get_world_size", "get_process_group_ranks", "get_backend", "barrier")
@PROBES.of("get_backend_config", "_get_object_coll_device", "_get_pg_default_device")
@PROBES.of("_get_process_group_name", "_get_group_tag", "_supports_reconfigure", "_supports_window")
def ask(function, group):
    return function(group)


@PROBES.of("destroy_process_group", "_abort_process_group")
def end(function, group):
    in_use(group)
    dist.barrier()
    return function(group), in_use(dist.group.WORLD)


@PROBES.of("set_timeout", "_set_pg_timeout")
def set_timeout(function, group):
    function(timedelta(seconds=77.5), group)
    return settings_of(group), settings_of(dist.group.WORLD)


def describe(group):
    if not isinstance(group, dist.ProcessGroup):
        return group
    return in_use(group), dist.get_process_group_ranks(group), settings_of(group), group.group_desc


@PROBES.of("new_group")
def new_group(function, _):
    options = dist.ProcessGroupGloo._Options()
    options._timeout = 3 * PATIENCE
    return [
        describe(function([0, 1, 2], use_local_synchronization=True)),
        describe(function([2, 0], group_desc="two of three")),
        describe(function([1], timeout=2 * PATIENCE)),
        describe(function([0, 1], pg_options=options)),
        describe(function(device_id=torch.device("cpu", 0))),
    ]


PROBES.of("new_subgroups")(lambda make, _: describe(make(1)[0]))
PROBES.of("new_subgroups_by_enumeration")(lambda make, _: describe(make([[0, 2], [1]])[0]))


@PROBES.of("split_group")
def split_group(split, group):
    turned = split(group, [[2, 0, 1]], timeout=2 * PATIENCE, group_desc="turned")
    parts = [turned, split(turned, [[0, 2], [1]]), split(group, [[1, 0]])]
    return [describe(part) for part in parts], settings_of(group)


@PROBES.of("init_device_mesh")
def init_device_mesh(make, _):
    mesh = make("cpu", (1, 3), mesh_dim_names=("outer", "inner"))
    return [describe(group) for group in mesh.get_all_groups()]


@PROBES.of("record_comm")
def record_comm(named, group):
    with torch.profiler.profile() as profile, named("my name"):
        dist.all_reduce(mine(), group=group)
        dist.all_reduce(mine(), group=group, async_op=True).wait()
    return [event.name for event in profile.events()].count("my name")


@PROBES.of("_coalescing_manager")
def coalescing_manager(manager, group):
    tensors = [mine(), mine(3), blank(6), blank(3), blank(), blank(1)]
    for async_ops in False, True:
        for function, *arguments in (
            (dist.all_reduce, tensors[0:1], tensors[1:2]),
            (dist.all_gather_into_tensor, (tensors[2], mine()), (tensors[3], mine(1))),
            (dist.reduce_scatter_tensor, (tensors[4], mine(6)), (tensors[5], mine(3))),
        ):
            with manager(group, async_ops=async_ops) as calls:
                for each in arguments:
                    function(*each, group=group)
            calls.wait()
    return tensors


@PROBES.of("isend", "irecv", "batch_isend_irecv")
def exchange(function, group):
    before, after = neighbours()
    calls = (dist.irecv, tensor := blank(), before), (dist.isend, mine(), after)
    if function is dist.batch_isend_irecv:
        works = function([dist.P2POp(*each, group) for each in calls])
    else:
        works = [start(*arguments, group) for start, *arguments in calls]
    return [work.wait() for work in works], tensor


@PROBES.of("send", "recv")
def send(_, group):
    tensor = mine()
    if group.rank() == 1:
        return [dist.send(tensor, 0, group, tag) for tag in (0, 2**31 - 1)]
    if group.rank() == 0:
        return dist.recv(tensor, 1, group), dist.recv(tensor, None, group, 2**31 - 1), tensor
    return None


@PROBES.of("send_object_list", "recv_object_list")
def send_objects(_, group):
    objects = [{"from": group.rank()}]
    if group.rank() == 1:
        dist.send_object_list(objects, 0, group)
    return group.rank() == 0 and dist.recv_object_list(objects, 1, group), objects


def on_root(value):
    return value if dist.get_rank() == 0 else None


def collective(names, make_arguments, output=0):
    @PROBES.of(*names.split())
    def probe(function, group):
        arguments = make_arguments()
        return function(*arguments, group=group), arguments[output]


@PROBES.of("reduce")
def reduce(function, group):
    return function(tensor := mine(), 0, group=group), on_root(tensor)


collective("all_reduce", lambda: (mine(), dist.ReduceOp.MAX))
collective("all_reduce_coalesced", lambda: ([mine(), mine(3)],))
collective("broadcast", lambda: (mine(), 1))
collective("all_gather", lambda: (blanks(), mine()))
collective("all_gather_into_tensor all_gather_single _all_gather_base", lambda: (blank(6), mine()))
collective("all_gather_coalesced", lambda: ([[each] for each in blanks()], [mine()]))
collective("gather", lambda: (mine(), on_root(blanks()), 0), output=1)
collective("gather_single gather_into_tensor", lambda: (mine(), on_root(blank(6)), 0), output=1)
collective("scatter", lambda: (blank(), on_root(shares()), 0))
collective("reduce_scatter", lambda: (blank(), shares()))
collective(
    "reduce_scatter_tensor reduce_scatter_single _reduce_scatter_base", lambda: (blank(), mine(6))
)
collective("all_to_all", lambda: (blanks(), shares()))
collective("all_to_all_single", lambda: (blank(6), mine(6)))
collective("all_gather_object", lambda: ([None] * 3, {"from": dist.get_rank()}))
collective("gather_object", lambda: ({"from": dist.get_rank()}, on_root([None] * 3), 0), output=1)
collective("broadcast_object_list", lambda: ([{"from": dist.get_rank()}], 1))
collective("scatter_object_list", lambda: ([None], on_root(["a", "b", "c"]), 0))
