"""collshim.torch's own operators, called directly and compiled, on 3 ranks."""

import time

import torch
import torch.distributed as dist
from checks import raises
from torch.fx.experimental.proxy_tensor import make_fx
from torch_checks import main, same, total, values

from collshim.torch import (
    all_gather_into_tensor,
    all_reduce,
    info,
    make_eager,
    reduce_scatter_tensor,
)


def everyone(ranks, *shape):
    return torch.stack([values(rank, *shape) for rank in ranks])


def traced(function):
    """Through all of torch.compile but Inductor's C++ compiler."""
    return torch.compile(function, fullgraph=True, backend="aot_eager")


def all_three(mine, group=None):
    size = dist.get_world_size(group)
    gathered = all_gather_into_tensor(mine.new_empty(size, *mine.shape), mine, group)
    share = reduce_scatter_tensor(torch.empty_like(mine), gathered * mine, group=group)
    return all_reduce(mine * 2, dist.ReduceOp.MAX, group) + 1, gathered, share


def expect_all_three(results, rank, members, *shape):
    inputs = everyone(members, *shape)
    same(results, (2 * inputs.amax(0) + 1, inputs, values(rank, *shape) * inputs.sum(0)))


def check_types_and_sizes(rank, size):
    for dtype in (torch.float32, torch.bfloat16, torch.int64):
        for count in (0, 1, 1000, 300_001):
            tensor = values(rank, count, dtype=dtype)
            assert all_reduce(tensor) is tensor
            same(tensor, total(size, count, dtype=dtype))


def check_reductions(rank, size):
    inputs = everyone(range(size), 9) * size
    for name, expected in (
        ("sum", inputs.sum(0)),
        ("avg", inputs.sum(0) / size),
        ("product", inputs.prod(0)),
        ("min", inputs.amin(0)),
    ):
        known = getattr(dist.ReduceOp, name.upper())
        for op in (name, known, dist.ReduceOp(known)):
            same(all_reduce(inputs[rank].clone(), op), expected)


def check_views_and_parameters(rank, size):
    whole = values(rank, 4, 6)
    all_reduce(whole[:, ::2])
    same(whole[:, ::2], total(size, 4, 6)[:, ::2])
    same(whole[:, 1::2], values(rank, 4, 6)[:, 1::2])
    numbers = values(rank, 5) * 1j
    all_reduce(numbers.conj())
    same(numbers, total(size, 5) * 1j)
    with torch.no_grad():
        same(all_reduce(torch.nn.Parameter(values(rank, 5))).data, total(size, 5))


def check_subgroups(rank, size):
    pair = dist.new_group([0, 2])
    if rank == 1:
        with raises(ValueError, "that this rank belongs to"):
            all_reduce(values(rank, 5), group=pair)
    for function in (all_three, traced(all_three)):
        expect_all_three(function(values(rank, 5), dist.group.WORLD), rank, range(size), 5)
        if rank != 1:
            expect_all_three(function(values(rank, 5), pair), rank, [0, 2], 5)


def check_new_group_at_an_old_address(rank, size):
    for members in ([0, 1], [0, 2], [0, 1, 2]) * 3:
        group = dist.new_group(members)
        if rank in members:
            same(all_reduce(values(rank, 5), group=group), everyone(members, 5).sum(0))
            dist.destroy_process_group(group)
        del group


def check_order_after_pending_calls(rank, size):
    time.sleep(0.1 * (rank == 0))
    tensor = values(rank, 1 << 18)
    work = dist.all_reduce(tensor, async_op=True)
    same(all_reduce(tensor), size * total(size, 1 << 18))
    work.wait()


def check_inference_mode(rank, size):
    with torch.inference_mode():
        for function in (all_three, traced(all_three)):
            expect_all_three(function(values(rank, 7)), rank, range(size), 7)


def check_inductor(rank, size):
    compiled = torch.compile(all_three, fullgraph=True, dynamic=True)
    for count in (8, 100):
        expect_all_three(compiled(values(rank, count)), rank, range(size), count)


def check_unused_result_is_still_sent(rank, size):
    def step(mine):
        summed = all_reduce(mine.clone())
        return summed if rank == 0 else mine

    same(traced(step)(values(rank, 5)), total(size, 5) if rank == 0 else values(rank, 5))
    dist.barrier()


def check_tracers_see_the_operator(rank, size):
    graph = make_fx(lambda mine: all_reduce(mine.clone()), tracing_mode="fake")(values(rank, 5))
    assert "collshim.all_reduce_" in graph.code
    same(graph(values(rank, 5)), total(size, 5))
    world = dist.group.WORLD.group_name
    torch.library.opcheck(torch.ops.collshim.all_reduce_.default, (values(rank, 5), "sum", world))


def check_autograd_notices(rank, size):
    weight, saved = torch.ones(3, requires_grad=True), values(rank, 3)
    with raises(RuntimeError, "no derivative"):
        all_reduce(weight * 2)
    with raises(Exception, "no derivative"):
        traced(all_reduce)(weight * 2)
    loss = (weight * saved).sum()
    all_reduce(saved)
    with raises(RuntimeError, "modified by an inplace operation"):
        loss.backward()


def check_refusals_leave_the_group_usable(rank, size):
    gloo, ended, data = dist.new_group(backend="gloo"), dist.new_group(), values(rank, 4)
    dist.destroy_process_group(ended)
    premultiplied = dist._make_nccl_premul_sum(2.0)
    for kind, pattern, call in (
        (ValueError, "its backend is gloo", lambda: all_reduce(data, group=gloo)),
        (RuntimeError, "another backend", lambda: traced(all_reduce)(data, group=gloo)),
        (RuntimeError, "destroyed", lambda: all_reduce(data, group=ended)),
        (ValueError, "not by 'mean'", lambda: all_reduce(data, "mean")),
        (ValueError, "reduce by sum", lambda: all_reduce(data, premultiplied)),
        (ValueError, "reduce by sum", lambda: all_reduce(data, dist.group.WORLD)),
        (RuntimeError, "Tensor", lambda: all_reduce([data])),
        (RuntimeError, "dense", lambda: all_reduce(data.to_sparse())),
        (RuntimeError, "one type", lambda: all_gather_into_tensor(data.int().repeat(size), data)),
        (RuntimeError, "elements", lambda: all_gather_into_tensor(data.clone(), data)),
        (RuntimeError, "elements", lambda: reduce_scatter_tensor(data.clone(), data)),
    ):
        with raises(kind, pattern):
            call()
    same(all_reduce(data), total(size, 4))


def check_eager_root_does_not_wait(rank, size):
    group, tensor = dist.new_group(), values(rank, 5)
    make_eager(group)
    assert info(group).eager and not info().eager
    if rank == 0:
        dist.broadcast(tensor, 0, group)
    dist.barrier()
    if rank != 0:
        dist.broadcast(tensor, 0, group)
    same(tensor, values(0, 5))


def check_mismatch(rank, size):
    group = dist.new_group()
    with raises(dist.DistBackendError, "differs between ranks"):
        all_reduce(values(rank, 1 + rank), group=group)


main(globals())
