"""A program written for NCCL and Gloo, on 3 ranks under `collshim run --nccl`. It needs no GPU."""

import warnings
from datetime import timedelta
from unittest import mock

import checks
import torch
import torch.distributed as dist
from checks import raises
from torch.distributed._shard import sharded_tensor
from torch.distributed._shard.sharding_spec import ChunkShardingSpec
from torch.distributed.device_mesh import init_device_mesh
from torch.nn.parallel import DistributedDataParallel

GPU = torch.device("cuda", 0)


def assert_served(group, name, ranks=(0, 1, 2)):
    assert dist.get_backend(group) == name
    for device in ("cpu", "cuda"):
        backend = group._get_backend(torch.device(device))
        assert getattr(backend, "wrapped_pg", backend).name() == "collshim"
    tensor = torch.tensor([10.0 ** dist.get_rank()])
    dist.all_reduce(tensor, group=group)
    assert tensor.item() == sum(10**rank for rank in ranks)


def nccl_options():
    options = dist.ProcessGroupNCCL.Options(is_high_priority_stream=True)
    options.config.min_ctas = 4
    return options


def check_nccl_is_available(rank, size):
    assert dist.is_nccl_available()
    assert dist.is_backend_available("nccl")
    assert_served(dist.group.WORLD, "nccl")


def check_new_groups(rank, size):
    assert_served(dist.new_group(), "nccl")
    for name in ("nccl", "NCCL", "nccl-lazy", "gloo", "cpu:gloo,cuda:nccl", "cuda:nccl,cpu:gloo"):
        assert_served(dist.new_group(backend=name), name.lower())
    assert_served(dist.new_group(backend="cuda:nccl"), "cuda:nccl")
    pair = dist.new_group([0, 2], backend="nccl", pg_options=nccl_options(), device_id=GPU)
    if rank != 1:
        assert_served(pair, "nccl", (0, 2))


def check_device_mesh(rank, size):
    mesh = init_device_mesh("cpu", (size, 1), mesh_dim_names=("data", "model"))
    assert_served(mesh.get_group("data"), "nccl")
    assert_served(mesh.get_group("model"), "nccl", [rank])


def check_barriers_and_objects_need_no_gpu(rank, size):
    dist.barrier(device_ids=[rank])
    dist.barrier(None, True, [rank]).wait()
    dist.group.WORLD.barrier().wait()
    gathered = [None] * size
    dist.all_gather_object(gathered, {"rank": rank})
    assert gathered == [{"rank": r} for r in range(size)]


def check_the_timeout_setting_beats_the_default(rank, size):
    import collshim.torch  # the checks above must do without it

    assert collshim.torch.info().timeout == 123


def check_errors_are_not_masked(rank, size):
    """torch looks up NCCL's version as it logs one."""
    with raises(RuntimeError, "differs between ranks"):
        dist.all_reduce(torch.ones(1 + rank), group=dist.new_group())


def check_names_in_profiles(rank, size):
    for name in ("nccl", "gloo"):
        group = dist.new_group(backend=name)
        with torch.profiler.profile() as profile:
            dist.all_reduce(torch.ones(1), group=group)
            dist.broadcast(torch.ones(1), 0, group, async_op=True).wait()
        assert {f"{name}:all_reduce", f"{name}:broadcast"} <= {e.name for e in profile.events()}


def check_ddp_does_not_take_the_backend_for_gloos_class(rank, size):
    group = dist.new_group(backend="gloo")
    model = DistributedDataParallel(torch.nn.Linear(2, 2), process_group=group)
    assert "gloo_num_threads" not in model._get_ddp_logging_data()


def check_a_sharded_tensor_with_no_local_shard_is_on_the_cpu(rank, size):
    spec = ChunkShardingSpec(dim=0, placements=["rank:0/cpu"])
    tensor = sharded_tensor.ones(spec, 4, process_group=dist.new_group(backend="gloo"))
    assert tensor.device == torch.device("cpu")


def check_timeouts_in_the_usual_words(rank, size):
    short = timedelta(seconds=0.25)
    for wait_all_ranks, who in ((False, "Rank 1"), (True, "Ranks 1, 2")):
        group = dist.new_group(backend="gloo")
        if rank == 0:
            usual = "Timed out waiting 250ms", "timed out", "timeout"
            phrase = f"{who} failed to pass monitoredBarrier"
            with raises(dist.DistBackendError, "did not reach it", *usual, phrase):
                dist.monitored_barrier(group, short, wait_all_ranks)
        dist.barrier()


def check_other_ways_to_start(rank, size):
    store = dist.distributed_c10d._get_default_store()
    for name, options in (
        (None, {}),
        ("cpu:gloo,cuda:nccl", {}),
        ("nccl", {"device_id": GPU}),
    ):
        dist.destroy_process_group()
        fresh = dist.PrefixStore(str(name), store)
        dist.init_process_group(name, store=fresh, rank=rank, world_size=size, **options)
        assert_served(dist.group.WORLD, name or "undefined")
        pair = dist.new_group([0, 1])
        if rank < 2:
            assert_served(pair, name or "undefined", (0, 1))
        dist.barrier()


def check_a_group_bound_to_a_gpu(rank, size):
    """torch then connects early, and splits subgroups off. Neither touches the device."""
    store = dist.PrefixStore("bound", dist.distributed_c10d._get_default_store())
    dist.destroy_process_group()
    pretend = {"is_available": True, "device_count": 1, "current_accelerator": torch.device("cuda")}
    with mock.patch.multiple(
        torch.accelerator, **{name: mock.Mock(return_value=pretend[name]) for name in pretend}
    ):
        dist.init_process_group("nccl", store=store, rank=rank, world_size=size, device_id=GPU)
        pair = dist.new_group([0, 1])
        mesh = init_device_mesh("cpu", (size, 1))
    if rank < 2:
        assert_served(pair, "nccl", (0, 1))
    assert_served(mesh.get_group(1), "nccl", [rank])
    assert_served(dist.group.WORLD, "nccl")


with warnings.catch_warnings():
    warnings.filterwarnings("error", ".*NCCL")
    dist.init_process_group("nccl", pg_options=nccl_options())
checks.run_all(globals(), "shm", dist.get_rank(), dist.get_world_size())
dist.destroy_process_group()
