"""Tensors on a device whose copies are slow, so that a missing wait gives a wrong value."""

import contextlib
import copy
import functools
import threading
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from checks import raises
from ctrl_c import press
from slow_device import DEVICE, busy_stream, count, counting
from torch.distributed import DistBackendError
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel
from torch_checks import main, same, total, values

PIECE = 1 << 18  # elements
LARGE = 3 * PIECE + 5
TRAFFIC = ("down", "up", "pageable", "on the default stream")


def up(tensor):
    return tensor.to(DEVICE)


def blank(*shape):
    return torch.empty(shape, device=DEVICE)


def seen(tensor):
    """What a kernel on the current stream would find. A copy within the device is immediate."""
    return tensor.clone().cpu()


def side_stream():
    return torch.Stream(DEVICE)


def operations(rank, size, n):
    """For each: its call, its input, its output or None if that is the input, and the result."""
    mine, parts, root = values(rank, n), values(rank, size, n), rank == 1
    everyone = torch.stack([values(r, n) for r in range(size)])
    column = torch.stack([values(r, size, n)[rank] for r in range(size)])
    summed = total(size, size, n)[rank]

    def rows(tensor, wanted=True):
        return list(tensor) if wanted else None

    return [
        (lambda o, i, **k: dist.all_reduce(i, **k), mine, None, total(size, n)),
        (lambda o, i, **k: dist.reduce(i, 1, **k), mine, None, total(size, n) if root else mine),
        (lambda o, i, **k: dist.broadcast(i, 1, **k), mine, None, values(1, n)),
        (lambda o, i, **k: dist.all_gather(rows(o), i, **k), mine, (size, n), everyone),
        (dist.all_gather_into_tensor, mine, (size, n), everyone),
        (
            lambda o, i, **k: dist.all_gather_coalesced([[row] for row in o], [i], **k),
            *(mine, (size, n), everyone),
        ),
        (
            lambda o, i, **k: dist.gather(i, rows(o, root), 1, **k),
            *(mine, (size * root, n), everyone[: size * root]),
        ),
        (
            lambda o, i, **k: dist.scatter(o, rows(i, root), 1, **k),
            *(parts, (n,), values(1, size, n)[rank]),
        ),
        (lambda o, i, **k: dist.reduce_scatter(o, rows(i), **k), parts, (n,), summed),
        (dist.reduce_scatter_tensor, parts, (n,), summed),
        (lambda o, i, **k: dist.all_to_all(rows(o), rows(i), **k), parts, (size, n), column),
        (dist.all_to_all_single, parts, (size, n), column),
    ]


def check_blocking_calls(rank, size):
    for n in (0, 5, LARGE):
        for call, given, shape, expected in operations(rank, size, n):
            tensor = up(given)
            output = tensor if shape is None else blank(*shape)
            call(output, tensor)
            same(seen(output), expected)
            if shape is not None:
                same(seen(tensor), given)


def check_asynchronous_calls_return_behind_a_busy_stream(rank, size):
    for call, given, shape, expected in operations(rank, size, PIECE + 1):
        source, tensor = up(given), blank(*given.shape)
        output = tensor if shape is None else blank(*shape)
        stale = up(torch.zeros(output.shape))
        with side_stream(), busy_stream():
            output.copy_(stale)  # the result must land after this
            tensor.copy_(source)
            work = call(output, tensor, async_op=True)
            time.sleep(0.03)
        with side_stream():
            work.wait()
            same(seen(output), expected)


def check_future_orders_its_waiter_and_its_callbacks(rank, size):
    for late in (False, True):
        work = dist.all_reduce(up(values(rank, LARGE)), async_op=True)
        if late:
            with side_stream():
                work.wait()
        future = work.get_future()
        chained = future.then(lambda done: done.value()[0].clone())
        with side_stream():
            same(seen(future.wait()[0]), total(size, LARGE))
        with side_stream():
            same(seen(chained.wait()), total(size, LARGE))


def check_result_is_there_once_polling_ends(rank, size):
    work = dist.all_reduce(tensor := up(values(rank, LARGE)), async_op=True)
    while not work.is_completed():
        time.sleep(0.0005)
    same(seen(tensor), total(size, LARGE))


def check_coalesced_future(rank, size):
    inputs = [up(values(rank, LARGE)), up(values(rank, LARGE, dtype=torch.int64))]
    future = dist.group.WORLD.allreduce_coalesced(inputs).get_future()
    with side_stream():
        same(seen(future.wait()[1]), total(size, LARGE, dtype=torch.int64))
        same(seen(inputs[0]), total(size, LARGE))


def check_calls_see_earlier_results_without_a_wait(rank, size):
    parts, part, host = up(values(rank, size, LARGE)), blank(LARGE), values(rank, 3)
    with busy_stream():
        dist.reduce_scatter_tensor(part, parts, async_op=True)
        dist.all_reduce(host, async_op=True)
        work = dist.all_gather_into_tensor(parts, part, async_op=True)
    work.wait()
    same(seen(parts), total(size, size, LARGE))
    same(host, total(size, 3))


def check_only_inputs_go_down_and_only_outputs_up(rank, size):
    root, n = rank == 1, 1000
    one, many = up(values(rank, n)), blank(size, n)
    for call, down, back in [
        (lambda: dist.all_reduce(one), 1, 1),
        (lambda: dist.broadcast(one, 1), root, not root),
        (lambda: dist.reduce(one, 1), 1, root),
        (lambda: dist.all_gather_into_tensor(many, one), 1, size),
        (lambda: dist.reduce_scatter_tensor(one, many), size, 1),
    ]:
        with counting(*TRAFFIC) as counts:
            call()
        assert list(counts.values()) == [4 * n * down, 4 * n * back, 0, 0], counts


def check_pinned_memory_is_reused(rank, size):
    tensor = up(values(rank, 777))
    kept = []
    with counting("pinned blocks") as counts:
        for _ in range(10):
            dist.broadcast(tensor, 0)
            seen(tensor)
            kept.append(dist.broadcast(tensor, 0, async_op=True))
            kept[-1].wait()
            seen(tensor)
    assert counts["pinned blocks"] <= 2, counts


def check_output_starts_up_before_the_last_input_is_down(rank, size):
    n = 20 * PIECE
    tensor, parts, part = up(values(rank, n)), up(values(rank, size, n // 2)), blank(n // 2)
    for call, pieces in [
        (lambda: dist.all_reduce(tensor, async_op=True), 20),
        (lambda: dist.reduce_scatter_tensor(part, parts, async_op=True), 10 * size),
    ]:
        before = count("uploads")
        with busy_stream(after_downloads=pieces - 1):
            work, deadline = call(), time.monotonic() + 60
            while count("uploads") == before:
                assert time.monotonic() < deadline
                time.sleep(0.01)
            assert not work.is_completed()
        work.wait()
    same(seen(tensor), total(size, n))
    same(seen(part), total(size, size, n // 2)[rank])


def check_ranks_may_differ_in_their_device(rank, size):
    place = DEVICE if rank else "cpu"
    for call, given, shape, expected in operations(rank, size, PIECE + 1):
        tensor = given.to(place, copy=True)
        output = tensor if shape is None else torch.empty(shape, device=place)
        call(output, tensor)
        same(seen(output), expected)
    dist.all_gather_into_tensor(gathered := blank(size, 4), values(rank, 4))
    same(seen(gathered), torch.stack([values(r, 4) for r in range(size)]))


def check_allocator_knows_the_side_streams(rank, size):
    with counting("unknown to the allocator", "on other streams") as counts:
        dist.all_reduce(up(values(rank, LARGE)))
        if rank < 2:
            (dist.recv if rank else dist.send)(up(values(rank, 5)), 1 - rank)
    assert counts["on other streams"] > 0 and counts["unknown to the allocator"] == 0, counts


def check_tensor_that_is_dropped_in_flight(rank, size):
    """The stream that it was made on could reuse its memory before the copy is over."""
    tensor = up(values(rank, LARGE))
    with side_stream():
        dist.broadcast(tensor, 1)
        result = tensor.clone() if rank != 1 else None
        if rank == 1:
            work = dist.isend(tensor, 0)
            del tensor
            work.wait()
        else:
            same(result.cpu(), values(1, LARGE))
        if rank == 0:
            dist.recv(tensor := blank(LARGE), 1)
            same(seen(tensor), values(1, LARGE))


@contextlib.contextmanager
def no_copy_starts(group):
    """The group's calls within the block wait in line behind one that is held up."""
    tensor = up(torch.zeros(1))
    with side_stream(), contextlib.ExitStack() as stack:
        stack.enter_context(busy_stream())
        dist.all_reduce(tensor, group=group, async_op=True)
        held = stack.pop_all()
    with held:
        yield


def check_tensor_that_changes_in_flight(rank, size):
    def swap(tensor):
        tensor.data = blank(2)

    for change in (swap, torch.Tensor.t_):
        tensor = up(values(rank, 3, 4))
        alias = tensor.detach()
        with no_copy_starts(dist.group.WORLD):
            work = dist.all_reduce(tensor, async_op=True)
            change(tensor)
        work.wait()
        same(seen(alias), total(size, 3, 4))


def check_storage_that_is_freed_in_flight(rank, size):
    group, tensor = dist.new_group(), up(values(rank, LARGE))
    with raises(RuntimeError, "resized while its call was pending"):
        with no_copy_starts(group):
            work = dist.all_reduce(tensor, group=group, async_op=True)
            tensor.untyped_storage().resize_(0)
        work.wait()


def check_device_that_breaks_fails_the_future(rank, size):
    group = dist.new_group()
    with raises(RuntimeError, "the device is broken"), contextlib.ExitStack() as stack:
        with no_copy_starts(group):
            future = dist.all_reduce(up(values(rank, 5)), group=group, async_op=True).get_future()
            stack.callback(torch.ops.slow.set_broken, False)
            dist.barrier()
            torch.ops.slow.set_broken(True)
        future.wait()


def check_strided_and_conjugated_views(rank, size):
    whole = up(values(rank, 6, 8))
    dist.all_reduce(whole[:, ::2].t())
    expected = values(rank, 6, 8)
    expected[:, ::2] = total(size, 6, 8)[:, ::2]
    same(seen(whole), expected)
    conjugated = up(1j * values(rank, 5)).conj()
    dist.group.WORLD.allreduce([conjugated]).wait()
    same(seen(conjugated), -1j * total(size, 5))


def check_input_within_the_output(rank, size):
    whole = up(values(rank, size, LARGE))
    dist.all_gather_into_tensor(whole, whole[-1])
    same(seen(whole), torch.stack([values(r, size, LARGE)[-1] for r in range(size)]))


def check_outputs_that_overlap_are_written_in_rank_order(rank, size):
    step = PIECE + 9
    whole, expected = blank(LARGE + (size - 1) * step), torch.empty(LARGE + (size - 1) * step)
    dist.all_gather([whole[r * step :][:LARGE] for r in range(size)], up(values(rank, LARGE)))
    for r in range(size):
        expected[r * step :][:LARGE] = values(r, LARGE)
    same(seen(whole), expected)


def check_odd_tensors_are_refused(rank, size):
    freed = blank(5000)[1000:]
    freed.untyped_storage().resize_(0)
    with raises(DistBackendError, "storage"):
        dist.all_reduce(freed)
    with raises(DistBackendError, "coincide|twice"):
        dist.all_reduce(blank(1).expand(4))
    dist.barrier()


def check_messages(rank, size):
    if rank == 0:
        source, tensor = up(values(0, LARGE)), blank(LARGE)
        with busy_stream():
            tensor.copy_(source)
            works = [dist.isend(tensor, 1), dist.isend(values(7, 3), 1), dist.isend(source[:3], 1)]
            with raises(DistBackendError, "Timed out"):
                works[1].wait(timedelta(milliseconds=20))
            future = works[2].get_future()
        future.wait()
        assert all(work.wait() and work.is_completed() for work in works)
    elif rank == 1:
        whole, short, stepped = blank(LARGE), up(torch.zeros(5)), up(torch.zeros(10))
        works = [dist.irecv(tensor, 0) for tensor in (whole, short, stepped[::2])]
        with side_stream():
            same(seen(works[0].get_future().wait()[0]), values(0, LARGE))
        works[2].wait()
        same(seen(stepped), torch.tensor([1.0, 0, 4, 0, 7, 0, 0, 0, 0, 0]))
        works[1].wait()
        same(seen(short), torch.cat([values(7, 3), torch.zeros(2)]))


def check_mismatch(rank, size):
    group = dist.new_group()
    with raises(DistBackendError, "differs between ranks", f"float32, {LARGE + 1},"):
        dist.all_reduce(up(values(rank, LARGE + (rank == 1))), group=group)


def check_stream_that_never_gets_there_times_out(rank, size):
    group = dist.new_group(timeout=timedelta(minutes=1))
    tensor = up(values(rank, 5))
    dist.barrier()
    if rank == 0:
        group._get_backend(DEVICE).set_timeout(timedelta(seconds=0.3))
    with raises(DistBackendError, "(?i)timed out"), contextlib.ExitStack() as stack:
        if rank == 0:
            stack.enter_context(busy_stream())
        dist.all_reduce(tensor, group=group)


def check_stream_that_never_reaches_a_later_input_times_out(rank, size):
    group, tensors = dist.new_group(), [values(rank, 5), up(values(rank, 5))]
    with raises(DistBackendError, "(?i)timed out"), contextlib.ExitStack() as stack:
        if rank == 0:
            group._get_backend(DEVICE).set_timeout(timedelta(seconds=0.3))
            stack.enter_context(busy_stream())
        group._get_backend(DEVICE).allreduce_coalesced(tensors).wait()


def expect_held_send_to_end(rank, cause, ours, theirs):
    group, tensor = dist.new_group([0, 1]), up(values(rank, 5))
    if rank == 0:
        with busy_stream(), ours:
            cause(group._get_backend(DEVICE))
            dist.send(tensor, 1, group)
    elif rank == 1:
        with raises(DistBackendError, theirs):
            dist.recv(tensor, 0, group)


def check_held_send_times_out(rank, size):
    def shorten(backend):
        backend.set_timeout(timedelta(seconds=0.3))

    expect_held_send_to_end(rank, shorten, raises(DistBackendError, "Timed out"), "Timed out")


def check_held_send_ends_with_its_group(rank, size):
    def abort(backend):
        threading.Timer(0.2, backend.abort).start()

    expect_held_send_to_end(rank, abort, raises(DistBackendError, "aborted"), "aborted")


def check_held_send_ends_on_ctrl_c(rank, size):
    expect_held_send_to_end(rank, lambda _: press(), raises(KeyboardInterrupt), "interrupted")


def check_profiler_shows_one_event_for_a_send(rank, size):
    tensor = up(values(rank, 5))
    with torch.autograd.profiler.profile() as profile:
        if rank < 2:
            (dist.recv if rank else dist.send)(tensor, 1 - rank)
    assert [event.name for event in profile.function_events].count("collshim:send") == (rank == 0)


def train(model, batches):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=False)
    for batch in batches:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    return model


def expect_training_as_in_one_process(rank, size, wrap):
    torch.manual_seed(0)
    model = torch.nn.Sequential(*(torch.nn.Linear(6, 6) for _ in range(3)))
    data = torch.randn(3, size, 4, 6)
    ours = train(wrap(copy.deepcopy(model).to(DEVICE)), up(data[:, rank]))
    probe = torch.randn(2, 6)
    with torch.no_grad():
        result = ours(up(probe)).cpu()
    torch.testing.assert_close(result, train(model, data)(probe))


def check_ddp(rank, size):
    wrap = functools.partial(DistributedDataParallel, bucket_cap_mb=1e-4)
    expect_training_as_in_one_process(rank, size, wrap)


def check_fsdp2(rank, size):
    def wrap(model):
        mesh = DeviceMesh.from_group(dist.group.WORLD, "slow")
        for module in (*model, model):
            fully_shard(module, mesh=mesh)
        return model

    expect_training_as_in_one_process(rank, size, wrap)


main(globals(), "cpu:collshim,slow:collshim")
