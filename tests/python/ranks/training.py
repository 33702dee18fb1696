"""torch's parallel training tools on 2 ranks, against the same model trained in one process."""

import copy
import os

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
import torch.distributed.checkpoint as checkpoint
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel
from torch_checks import main, same, total, values

STEPS = 4


def network(width=16):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(width, 2 * width), nn.Tanh(), nn.Linear(2 * width, width))


def train(model, share=slice(None), optimizer=None, width=16, steps=STEPS):
    """Every rank draws the same batches, and uses its `share` of each."""
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    generator = torch.Generator().manual_seed(1)
    for _ in range(steps):
        inputs, targets = torch.randn(2, 8, width, generator=generator)[:, share]
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs).float(), targets).backward()
        optimizer.step()
    return weights(model)


def weights(model):
    return [w.full_tensor() if isinstance(w, DTensor) else w for w in model.parameters()]


def close(actual, expected, tolerance=1e-6):
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)


def check_ddp_and_its_hooks(rank, size):
    for hook, tolerance in (
        (None, 1e-6),
        (default_hooks.allreduce_hook, 1e-6),
        (default_hooks.fp16_compress_hook, 1e-3),
    ):
        model = DistributedDataParallel(network(), bucket_cap_mb=0.001)
        if hook:
            model.register_comm_hook(None, hook)
        close(train(model, slice(rank, None, size)), train(network()), tolerance)


def with_powersgd(group, hook):
    model = DistributedDataParallel(network(64), process_group=group, bucket_cap_mb=0.001)
    model.register_comm_hook(powerSGD_hook.PowerSGDState(group, 2, start_powerSGD_iter=2), hook)
    return model


def one_bucket_at_a_time(state, bucket):
    future = powerSGD_hook.powerSGD_hook(state, bucket)
    future.wait()
    return future


def check_powersgd(rank, size):
    """The hook issues collectives from its futures' callbacks, here for several buckets at once."""

    def compressed(group, hook):
        return train(with_powersgd(group, hook), slice(rank, None, size), width=64)

    expected = compressed(dist.new_group(backend="gloo"), one_bucket_at_a_time)
    for _ in range(10):
        close(compressed(dist.group.WORLD, powerSGD_hook.powerSGD_hook), expected)


def check_powersgd_with_uneven_inputs(rank, size):
    """Rank 0 joins after 4 steps of 7, and from then on runs the hook with no backward pass."""

    def joined(group, hook):
        model = with_powersgd(group, hook)
        with model.join():
            trained = train(model, slice(rank, None, size), width=64, steps=7 if rank else 4)
        return torch.cat([weight.detach().flatten() for weight in trained])

    expected = joined(dist.new_group(backend="gloo"), one_bucket_at_a_time)
    for _ in range(10):
        mine = joined(dist.group.WORLD, powerSGD_hook.powerSGD_hook)
        close(mine, expected)
        everyone = mine.new_empty(size, len(mine))
        dist.all_gather(list(everyone), mine)
        same(everyone, mine.expand_as(everyone))


def check_ddp_with_sparse_gradients(rank, size):
    torch.manual_seed(0)
    alone = nn.Embedding(10, 4, sparse=True)
    model = DistributedDataParallel(copy.deepcopy(alone))
    words = torch.tensor([1, 3, 3, 7])
    model(words[rank::size]).square().mean().backward()
    alone(words).square().mean().backward()
    close(model.module.weight.grad.to_dense(), alone.weight.grad.to_dense())


def check_zero_redundancy_optimizer(rank, size):
    model = DistributedDataParallel(network())
    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.1, momentum=0.9)
    close(train(model, slice(rank, None, size), optimizer), train(network()))


def sharded(size, **options):
    model, mesh = network(), init_device_mesh("cpu", (size,))
    for module in (model[0], model[2], model):
        fully_shard(module, mesh=mesh, **options)
    return model


def check_fsdp2(rank, size):
    close(train(sharded(size), slice(rank, None, size)), train(network()))
    mixed = sharded(size, mp_policy=MixedPrecisionPolicy(torch.bfloat16))
    close(train(mixed, slice(rank, None, size)), train(network()), 1e-2)


def check_distributed_checkpoint(rank, size):
    folder = os.environ["SCRATCH"]
    trained, restored = sharded(size), sharded(size)
    train(trained, slice(rank, None, size))
    checkpoint.async_save(trained.state_dict(), checkpoint_id=folder).result()
    checkpoint.load(restored.state_dict(), checkpoint_id=folder)
    same(weights(restored), weights(trained))


def check_dtensor(rank, size):
    mesh = init_device_mesh("cpu", (size,))
    by_rows = distribute_tensor(values(0, 5, 7), mesh, [Shard(0)])
    for placement in (Shard(1), Replicate()):
        same(by_rows.redistribute(mesh, [placement]).full_tensor(), values(0, 5, 7))
    partial = DTensor.from_local(values(rank, 5, 7), mesh, [Partial()])
    same(partial.redistribute(mesh, [Shard(0)]).full_tensor(), total(size, 5, 7))


def check_tensor_parallel(rank, size):
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    model = parallelize_module(network(), init_device_mesh("cpu", (size,)), plan)
    close(train(model), train(network()))


def check_functional_collectives(rank, size):
    world, mine = dist.group.WORLD, values(rank, size, 3)
    everyone = torch.cat([values(r, size, 3) for r in range(size)])
    same(functional.all_reduce(mine, "sum", world) + 0, total(size, size, 3))
    same(functional.all_gather_tensor(mine, 0, world) + 0, everyone)
    same(functional.reduce_scatter_tensor(mine, "sum", 0, world)[0], total(size, size, 3)[rank])
    same(functional.all_to_all_single(mine, None, None, world) + 0, everyone[rank::size])


def check_pipelining(rank, size):
    whole, alone = network(), network()
    mine, reference = ((model[:2], model[2:])[rank] for model in (whole, alone))
    stage = PipelineStage(mine, rank, size, torch.device("cpu"))
    schedule = Schedule1F1B(stage, n_microbatches=4, loss_fn=nn.functional.mse_loss)
    inputs, targets = torch.randn(2, 8, 16)
    if rank == 0:
        schedule.step(inputs)
    else:
        schedule.step(target=targets)
    nn.functional.mse_loss(alone(inputs), targets).backward()
    close([w.grad for w in mine.parameters()], [w.grad for w in reference.parameters()])


main(globals())
