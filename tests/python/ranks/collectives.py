"""Each operation of torch.distributed against values worked out locally, on 3 ranks."""

import functools
import importlib
import math
import time

import torch
import torch.distributed as dist
from checks import raises
from torch.distributed import ReduceOp
from torch_checks import main, same, total, values

import collshim.torch

REFERENCES = {
    ReduceOp.SUM: torch.add,
    ReduceOp.PRODUCT: torch.mul,
    ReduceOp.MIN: torch.minimum,
    ReduceOp.MAX: torch.maximum,
    ReduceOp.BAND: torch.bitwise_and,
    ReduceOp.BOR: torch.bitwise_or,
    ReduceOp.BXOR: torch.bitwise_xor,
}


def check_reductions(rank, size):
    for op, combine in REFERENCES.items():
        for dtype in (torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64):
            tensor = values(rank, 67, dtype=dtype)
            dist.all_reduce(tensor, op)
            inputs = (values(r, 67, dtype=dtype) for r in range(size))
            same(tensor, functools.reduce(combine, inputs))
    for dtype in (
        torch.uint16,
        torch.uint32,
        torch.uint64,
        torch.half,
        torch.bfloat16,
        torch.double,
        torch.cfloat,
    ):
        tensor = values(rank, 67, dtype=dtype)
        dist.all_reduce(tensor)
        same(tensor, total(size, 67).to(dtype))


def check_average_and_premultiplied_sum(rank, size):
    tensor = values(rank, 5) * size
    dist.all_reduce(tensor, ReduceOp.AVG)
    same(tensor, total(size, 5))
    for factor in (0.5, torch.tensor([0.5])):
        tensor = values(rank, 5)
        dist.all_reduce(tensor, dist._make_nccl_premul_sum(factor))
        same(tensor, total(size, 5) / 2)


def check_results_that_other_backends_get_wrong(rank, size):
    half = torch.full((9,), 60000.0, dtype=torch.half)
    dist.all_reduce(half, ReduceOp.AVG)
    same(half, torch.full_like(half, 60000))

    flags = torch.ones(9, dtype=torch.bool)
    dist.all_reduce(flags)
    same(flags.view(torch.uint8), torch.ones(9, dtype=torch.uint8))

    for op in (ReduceOp.MIN, ReduceOp.MAX):
        tensor = values(rank, size)
        tensor[rank] = math.nan
        dist.all_reduce(tensor, op)
        assert tensor.isnan().all()


def check_types_that_only_move(rank, size):
    for dtype in (torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz):
        tensor = values(rank, 7, dtype=torch.uint8).view(dtype)
        dist.broadcast(tensor, 1)
        same(tensor.view(torch.uint8), values(1, 7, dtype=torch.uint8))
        with raises(dist.DistBackendError, "(?i)float8"):
            dist.all_reduce(tensor)


def check_rooted(rank, size):
    for root in range(size):
        tensor = values(rank, 2, 3)
        dist.reduce(tensor, root)
        same(tensor, total(size, 2, 3) if rank == root else values(rank, 2, 3))

        parts = [torch.empty(2, 3) for _ in range(size)] if rank == root else None
        dist.gather(values(rank, 2, 3), parts, root)
        if rank == root:
            same(parts, [values(r, 2, 3) for r in range(size)])
        dist.scatter(tensor, parts, root)
        same(tensor, values(rank, 2, 3))

        if hasattr(dist, "gather_single"):
            whole = torch.zeros(6, size).t()
            dist.gather_single(values(rank, 6), whole if rank == root else None, dst=root)
            expected = torch.stack([values(r, 6) for r in range(size)])
            same(whole, expected * (rank == root))


def check_gather_into_any_shape(rank, size):
    expected = torch.cat([values(r, 6) for r in range(size)])
    for shape in ([6 * size], [2 * size, 3], [size, 2, 3]):
        output = torch.empty(shape)
        dist.all_gather_into_tensor(output, values(rank, 2, 3))
        same(output.flatten(), expected)
    output = torch.empty(size, dtype=torch.int64)
    dist.all_gather_into_tensor(output, torch.tensor(10 * rank))
    same(output, 10 * torch.arange(size))


def check_uneven_lists(rank, size):
    parts = [torch.empty(2 * r) for r in range(size)]
    dist.all_gather(parts, values(rank, 2 * rank))
    same(parts, [values(r, 2 * r) for r in range(size)])

    mine = torch.empty(2 * rank)
    dist.reduce_scatter(mine, [values(rank, 2 * r) for r in range(size)])
    same(mine, total(size, 2 * rank))

    parts = [torch.empty(r + 2 * rank) for r in range(size)]
    dist.all_to_all(parts, [values(rank + r, rank + 2 * r) for r in range(size)])
    same(parts, [values(r + rank, r + 2 * rank) for r in range(size)])


def check_single_tensor_forms(rank, size):
    mine = torch.empty(4)
    dist.reduce_scatter_tensor(mine, values(rank, size, 4))
    same(mine, total(size, size, 4)[rank])

    output = torch.empty(size, 4)
    dist.all_to_all_single(output, values(rank, size, 4))
    same(output, torch.stack([values(r, size, 4)[rank] for r in range(size)]))

    sent = [values(rank + r, r, 2) for r in range(size)]
    output = torch.empty(rank * size, 2)
    dist.all_to_all_single(output, torch.cat(sent), [rank] * size, list(range(size)))
    same(output, torch.cat([values(r + rank, rank, 2) for r in range(size)]))


def check_strides(rank, size):
    whole, expected = values(rank, 6), values(rank, 6)
    dist.all_reduce(whole[::2])
    expected[::2] = total(size, 6)[::2]
    same(whole, expected)
    dist.broadcast(whole[1::2], 2)
    expected[1::2] = values(2, 6)[1::2]
    same(whole, expected)

    image = values(rank, 2, 3, 4, 5)
    image = image.contiguous(memory_format=torch.channels_last) if rank == 1 else image
    dist.all_reduce(image)
    same(image, total(size, 2, 3, 4, 5))

    output = torch.empty(size, 4)
    dist.all_gather_into_tensor(output, torch.tensor(float(rank)).expand(4))
    same(output, torch.arange(float(size))[:, None].expand(size, 4))


def check_staged_tensors(rank, size):
    """`lazy` stands in for a GPU. The calls are direct, or torch would make the copies."""
    importlib.import_module("torch._lazy.ts_backend").init()
    backend, options = dist.group.WORLD._get_backend(torch.device("cpu")), dist.AllreduceOptions()
    for options.asyncOp in (False, True):
        tensor = values(rank, 5).to("lazy")
        if work := backend.allreduce([tensor], options):
            work.wait()
        same(tensor.cpu(), total(size, 5))


def check_negated_and_conjugated_views(rank, size):
    def negated():
        view = (-1j * values(rank, 5)).conj().imag
        assert view.is_neg()
        return view

    dist.all_reduce(summed := negated())
    same(summed, total(size, 5))
    dist.broadcast(copy := negated(), 1, async_op=True).wait()
    same(copy, values(1, 5))
    conjugated = (1j * values(rank, 5)).conj()
    dist.group.WORLD.allreduce([conjugated]).wait()
    same(conjugated, -1j * total(size, 5))
    for group in (dist.group.WORLD, dist.new_group(backend="gloo")):
        dist.all_gather(rows := list(torch.zeros(size, 5)), negated(), group)
        same(rows, [values(r, 5) for r in range(size)])


def check_tensor_that_is_rebound_in_flight(rank, size):
    count = 16 << 20  # freeing this much unmaps it
    if rank == 0:
        work = dist.isend(tensor := torch.ones(count), 1)
        tensor.data = torch.empty(1)
    dist.barrier()
    if rank == 0:
        work.wait()
    elif rank == 1:
        dist.recv(tensor := torch.zeros(count), 0)
        assert tensor.all()


def check_tensors_that_autograd_watches(rank, size):
    weight = torch.nn.Parameter(values(rank, 5))
    dist.broadcast(weight, 0)
    same(weight.detach(), values(0, 5))
    with torch.inference_mode():
        tensor = values(rank, 5)
        dist.all_reduce(tensor, async_op=True).wait()
    same(tensor, total(size, 5))


def check_coalescing(rank, size):
    for device in (None, torch.device("cpu")):
        tensors = [values(rank, n) for n in (3, 0, 700)]
        with dist._coalescing_manager(device=device, async_ops=True) as manager:
            for tensor in tensors:
                dist.all_reduce(tensor)
        manager.wait()
        same(tensors, [total(size, n) for n in (3, 0, 700)])

    gathered = [torch.empty(size, n) for n in (2, 5)]
    with dist._coalescing_manager():
        for output in gathered:
            dist.all_gather_into_tensor(output, values(rank, output.shape[1]))
    same(gathered, [torch.stack([values(r, n) for r in range(size)]) for n in (2, 5)])

    scattered = [torch.empty(n) for n in (2, 5)]
    with dist._coalescing_manager():
        for output, whole in zip(scattered, gathered, strict=True):
            dist.reduce_scatter_tensor(output, whole)
    same(scattered, [size * values(rank, n) for n in (2, 5)])

    lists = [[torch.empty(2), torch.empty(2, 3)] for _ in range(size)]
    dist.all_gather_coalesced(lists, [values(rank, 2), values(rank, 2, 3)])
    same(lists, [[values(r, 2), values(r, 2, 3)] for r in range(size)])


def check_point_to_point(rank, size):
    left, right = (rank - 1) % size, (rank + 1) % size
    first, second = torch.empty(4), torch.empty(8)[::2]
    for work in dist.batch_isend_irecv(
        [
            dist.P2POp(dist.isend, values(rank, 4), right, tag=1),
            dist.P2POp(dist.isend, -values(rank, 4), right, tag=2),
            dist.P2POp(dist.irecv, second, left, tag=2),
            dist.P2POp(dist.irecv, first, left, tag=1),
        ]
    ):
        work.wait()
    same([first, second], [values(left, 4), -values(left, 4)])

    if rank != 0:
        dist.send(values(rank, 4), 0, tag=3)
        return
    senders = set()
    for _ in range(size - 1):
        senders.add(sender := dist.recv(first, tag=3))
        same(first, values(sender, 4))
    assert senders == set(range(1, size))


def check_objects(rank, size):
    gathered = [None] * size
    dist.all_gather_object(gathered, {"rank": "x" * rank})
    assert gathered == [{"rank": "x" * r} for r in range(size)]
    mine = [None]
    dist.scatter_object_list(mine, gathered, src=1)
    assert mine == [{"rank": "x" * rank}]
    dist.broadcast_object_list(mine, src=2)
    assert mine == [{"rank": "xx"}]


def check_sparse(rank, size):
    def sparse(r):  # rank 0 has no entries, and the others repeat one
        indices = torch.tensor([[r, 3, r][: 3 * bool(r)]], dtype=torch.int64)
        entries = values(r, indices.shape[1], 2)
        return torch.sparse_coo_tensor(indices, entries, (5, 2), check_invariants=True)

    tensor = sparse(rank)
    (result,) = dist.all_reduce(tensor, async_op=True).get_future().wait()
    same(
        [tensor.to_dense(), result.to_dense()], [sum(sparse(r).to_dense() for r in range(size))] * 2
    )
    with raises(dist.DistBackendError, "has shape"):
        dist.all_reduce(torch.zeros(4 + rank).to_sparse())


def check_subgroups(rank, size):
    ours, gloo = dist.new_group([0, 2]), dist.new_group([1, 2], backend="gloo")
    for group, members in ((ours, (0, 2)), (gloo, (1, 2))):
        if rank in members:
            tensor = values(rank, 5)
            dist.all_reduce(tensor, group=group)
            same(tensor, sum(values(r, 5) for r in members))
    dist.destroy_process_group(ours)


def check_polled_work_completes(rank, size):
    count = 1 << 20
    incoming, summed = torch.empty(count), values(rank, count)
    works = [
        dist.isend(values(rank, count), (rank + 1) % size),
        dist.irecv(incoming, (rank - 1) % size),
        dist.all_reduce(summed, async_op=True),
    ]
    while not all(work.is_completed() for work in works):
        time.sleep(0.001)
    same([incoming, summed], [values((rank - 1) % size, count), total(size, count)])


def check_dropped_work_keeps_its_tensors(rank, size):
    time.sleep(0.1 * (rank == 0))
    output = torch.empty(size, 100_000)
    dist.all_gather_into_tensor(output, values(rank, 100_000), async_op=True)
    torch.zeros(100_000)  # would take over the input's memory
    dist.barrier()
    same(output, torch.stack([values(r, 100_000) for r in range(size)]))


def check_blocked_callback_holds_up_nothing(rank, size):
    """Rank 0's first callback waits for a later collective's callback."""
    later, tensor = torch.futures.Future(), values(rank, 5)
    if rank != 0:
        dist.recv(torch.empty(1), 0)
        dist.all_reduce(values(rank, 5))
        dist.all_reduce(tensor)
        return
    first = dist.all_reduce(values(rank, 5), async_op=True).get_future()
    first = first.then(lambda _: later.wait())
    dist.all_reduce(tensor, async_op=True).get_future().then(
        lambda done: later.set_result(done.value())
    )
    for peer in range(1, size):
        dist.send(torch.zeros(1), peer)
    same(first.wait(), [total(size, 5)])


def check_profiler_events(rank, size):
    with torch.autograd.profiler.profile(record_shapes=True) as profile:
        dist.all_reduce(values(rank, 2, 3))
        dist.broadcast(values(rank, 4), 0, async_op=True).wait()
    events = profile.function_events
    ours = {event.name: event.input_shapes for event in events if "collshim" in event.name}
    assert ours == {"collshim:all_reduce": [[2, 3]], "collshim:broadcast": [[4]]}, ours


def check_shared_tensors(rank, size):
    tensor = collshim.torch.shared_zeros((300, 1000), torch.float64)
    assert not tensor.any()
    tensor += values(rank, 300, 1000)
    dist.all_reduce(tensor)
    same(tensor, total(size, 300, 1000).double())


def check_refusals_leave_the_group_usable(rank, size):
    one = torch.zeros(1)
    for pattern, call in {
        "band": lambda: dist.all_reduce(one, ReduceOp.BAND),
        "the group 3 ranks": lambda: dist.all_to_all([one], [one]),
        "one type": lambda: dist.all_gather_into_tensor(torch.zeros(size).long(), one),
        "collshim: ": lambda: dist.all_gather_into_tensor(torch.zeros(size + 1), one),
        "does not fit": lambda: dist.all_to_all_single(one, one, [2, -1, 0], [2, -1, 0]),
        "coincide": lambda: dist.all_reduce(one.expand(3)),
        "elements coincide": lambda: dist.all_reduce(torch.zeros(20).as_strided((4, 3), (2, 3))),
        "one shape": lambda: dist.group.WORLD.allreduce([one, torch.zeros(2)]),
    }.items():
        if rank == 0:
            with raises(dist.DistBackendError, pattern):
                call()
    tensor = values(rank, 5)
    dist.all_reduce(tensor)
    same(tensor, total(size, 5))


def check_storage_that_was_resized(rank, size):
    whole = torch.zeros(size * 4000)
    for kept in (0, 100, 19996):
        for view in (lambda x: x[1000:], lambda x: x[1000:].view(40, 100).t(), torch._neg_view):
            tensor = view(torch.ones(5000))
            tensor.untyped_storage().resize_(kept)
            for call in (
                dist.all_reduce,
                functools.partial(dist.broadcast, src=0, async_op=True),
                functools.partial(dist.all_gather_into_tensor, whole),
                functools.partial(dist.isend, dst=(rank + 1) % size),
                functools.partial(dist.irecv, src=(rank + 1) % size),
                collshim.torch.all_reduce,
            ):
                with raises(RuntimeError, "storage"):
                    call(tensor)
    dist.barrier()


def check_outputs_that_overlap_are_written_in_rank_order(rank, size):
    for n, step in ((4, 2), (4, 0), (300_000, 1000)):
        for call in (
            lambda outputs, mine: dist.all_gather(outputs, mine),
            lambda outputs, mine: dist.all_to_all(outputs, [mine] * size),
            lambda outputs, mine: dist.all_gather_coalesced([[out] for out in outputs], [mine]),
        ):
            whole, expected = torch.zeros(2, n + (size - 1) * step)
            call([whole[r * step :][:n] for r in range(size)], values(rank, n))
            for r in range(size):
                expected[r * step :][:n] = values(r, n)
            same(whole, expected)


def every_result(group, dtype):
    rank, size = group.rank(), group.size()
    data = functools.partial(values, rank, dtype=dtype)
    found = []
    for op in (ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX):
        dist.all_reduce(everywhere := data(70), op, group)
        dist.reduce(at_root := data(70), 1, op, group)
        dist.reduce_scatter_tensor(part := data(7), data(7 * size), op, group)
        dist.reduce_scatter(listed := data(7), list(data(size, 7)), op, group)
        found += [everywhere, at_root * (rank == 1), part, listed]
    dist.broadcast(copy := data(70), 2, group)
    dist.all_gather(rows := list(data(size, 7)), data(7), group)
    dist.all_gather_into_tensor(flat := data(7 * size), data(7), group)
    collected = list(data(size, 7))
    dist.gather(data(7), collected if rank == 1 else None, 1, group)
    dist.scatter(share := data(7), list(data(size, 7)) if rank == 1 else None, 1, group)
    dist.all_to_all_single(mixed := data(7 * size), data(7 * size), group=group)
    return [*found, copy, *rows, flat, *collected, share, mixed]


def check_same_results_as_gloo(rank, size):
    gloo = dist.new_group(backend="gloo")
    for dtype in (torch.float32, torch.float64, torch.half, torch.int32, torch.int64, torch.uint8):
        same(every_result(dist.group.WORLD, dtype), every_result(gloo, dtype))


main(globals())
