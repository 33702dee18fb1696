"""The Python API on NumPy arrays and other buffers, on 3 ranks."""

import array
import ctypes
import gc
import mmap
import sys
import threading
import time
from types import SimpleNamespace

import checks
import numpy as np
from checks import raises
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal as same

import collshim

TYPES = (
    "int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 complex64 complex128"
)


def values(rank, *shape, dtype="float32"):
    return ((np.arange(np.prod(shape)).reshape(shape) * 3 + rank * 5) % 11 + 1).astype(dtype)


def everyone(size, *shape, dtype="float32"):
    return np.stack([values(rank, *shape, dtype=dtype) for rank in range(size)])


def check_types(world, rank, size):
    for dtype in TYPES.split():
        data = values(rank, 9, dtype=dtype)
        world.all_reduce(data)
        same(data, everyone(size, 9, dtype=dtype).sum(axis=0))
    flags = np.arange(size + 1) == rank
    world.all_reduce(flags)
    same(flags, np.arange(size + 1) < size)


def check_bfloat16(world, rank, size):
    bits = (values(rank, 9).view(np.uint32) >> 16).astype(np.uint16)
    world.all_reduce(collshim.as_dtype(bits, "bfloat16"))
    same((bits.astype(np.uint32) << 16).view(np.float32), everyone(size, 9).sum(axis=0))


def check_other_buffers(world, rank, size):
    text = bytearray(2 * size)
    world.all_gather_into_tensor(b"r%d" % rank, text)
    assert text == b"r0r1r2"
    numbers = array.array("d", [rank])
    world.all_reduce(numbers, op="max")
    assert numbers[0] == size - 1
    scalar = np.array(rank + 1)
    world.all_reduce(scalar, op="product")
    assert scalar == 6


def check_strides(world, rank, size):
    whole = np.zeros((4, 6), "float32")
    world.all_reduce(values(rank, 3, 4).T, whole[::-1, ::2], op="premul_sum", factor=2)
    same(whole[::-1, ::2], 2 * everyone(size, 3, 4).sum(axis=0).T)
    assert not whole[:, 1::2].any()


def check_rooted(world, rank, size):
    data = values(rank, 5)
    world.reduce(data, root=1, op="min")
    same(data, everyone(size, 5).min(axis=0) if rank == 1 else values(rank, 5))
    world.broadcast(data, root=2)
    same(data, values(2, 5))
    parts = list(np.zeros((size, 5), "float32")) if rank == 1 else None
    world.gather(values(rank, 5), parts, root=1)
    world.scatter(parts and parts[::-1], data, root=1)
    same(data, values(size - 1 - rank, 5))


def check_uneven_lists(world, rank, size):
    parts = [np.zeros(r, "float32") for r in range(size)]
    world.all_gather(values(rank, rank), parts)
    same(np.concatenate(parts), np.concatenate([values(r, r) for r in range(size)]))
    mine = np.zeros(rank, "float32")
    world.reduce_scatter(parts, mine)
    same(mine, size * values(rank, rank))
    received = np.zeros((size, rank), "float32")
    world.all_to_all([values(rank, r) for r in range(size)], list(received))
    same(received, everyone(size, rank))


def check_single_buffer_forms(world, rank, size):
    mine, received = np.zeros(4, "float32"), np.zeros((size, 4), "float32")
    world.reduce_scatter_tensor(values(rank, size, 4), mine)
    same(mine, everyone(size, size, 4).sum(axis=0)[rank])
    world.all_to_all_single(values(rank, size, 4), received)
    same(received, everyone(size, size, 4)[:, rank])
    sent = np.concatenate([values(rank, r) for r in range(size)])
    received = np.zeros((size, rank), "float32")
    world.all_to_all_single(sent, received, send_counts=range(size), recv_counts=[rank] * size)
    same(received, everyone(size, rank))


def check_point_to_point(world, rank, size):
    left, data = (rank - 1) % size, np.zeros(9, "float32")
    sending = world.send(values(rank, 1 + rank), (rank + 1) % size, tag=7, async_op=True)
    message = world.recv(data, tag=7)
    assert (message.source, message.count) == (left, 1 + left)
    same(data[: message.count], values(left, 1 + left))
    while not sending.test():
        time.sleep(0.001)


def check_dropped_request_keeps_its_buffers(world, rank, size):
    time.sleep(0.1 * (rank == 0))
    result = np.zeros(1 << 20, "float32")
    world.all_reduce(values(rank, 1 << 20), result, async_op=True)
    gc.collect()
    world.barrier()
    same(result, everyone(size, 1 << 20).sum(axis=0))


def check_subgroup(world, rank, size):
    if rank != 1:
        with world.create([2, 0]) as pair:
            gathered = np.zeros(2, "int64")
            pair.all_gather_into_tensor(np.array([rank], "int64"), gathered)
            same(gathered, [2, 0])
        with raises(collshim.Error, "destroyed"):
            pair.barrier()


def check_eager_group(world, rank, size):
    with world.create(range(size)) as group:
        assert not group.info().eager
        group.make_eager()
        assert group.info().eager
        with group.create(range(size)) as child:
            assert not child.info().eager
        for root in range(size):
            data = values(rank, 5)
            group.broadcast(data, root=root)
            same(data, values(root, 5))


def check_shared_buffer(world, rank, size):
    data = np.frombuffer(world.shared_buffer(4 << 20), "float32")
    gc.collect()
    data += values(rank, 1 << 20)
    world.all_reduce(data)
    same(data, everyone(size, 1 << 20).sum(axis=0))


def check_refusals_leave_the_group_usable(world, rank, size):
    data = values(rank, 4)
    for kind, pattern, call in (
        (TypeError, "read-only", lambda: world.all_reduce(b"abcd")),
        (TypeError, "bytes-like", lambda: world.all_reduce([1, 2])),
        (TypeError, "byte order", lambda: world.all_reduce(data.astype(">f4"))),
        (TypeError, "format 'O'", lambda: world.broadcast(data.astype(object), root=0)),
        (TypeError, "one type", lambda: world.all_reduce(data, data.astype("int32"))),
        (TypeError, "2 bytes", lambda: collshim.as_dtype(data, "bfloat16")),
        (ValueError, "whole elements", lambda: world.all_reduce(np.zeros(3, "f4,i1")["f0"])),
        (ValueError, "choices are sum", lambda: world.all_reduce(data, op="mean")),
        (ValueError, "each of 3 ranks", lambda: world.all_gather(data, [data])),
        (ValueError, "out of range", lambda: world.broadcast(data, root=1 << 32)),
        (ValueError, "above zero", lambda: world.set_timeout(0)),
        (collshim.Error, "root", lambda: world.broadcast(data, root=size)),
        (collshim.Error, "", lambda: world.all_reduce(data, data[:2].copy())),
    ):
        with raises(kind, pattern):
            call()
    world.monitored_barrier(60)


def check_views_that_leave_their_base(world, rank, size):
    bases = (
        np.zeros(8, "int64"),
        np.zeros((2, 4), "int64", order="F").T.reshape(8),
        np.zeros(8, "datetime64[s]").view("int64"),
        np.frombuffer(bytearray(64), "int64"),
        np.frombuffer(array.array("q", [0] * 8), "int64"),
        np.ndarray(8, "int64", mmap.mmap(-1, 64)),
        np.ctypeslib.as_array((ctypes.c_int64 * 8)()),
        np.frombuffer(world.shared_buffer(64), "int64"),
    )
    for base in bases:
        base[:] = 1
        world.all_reduce(as_strided(base[2:3], (6,), (8,)))
        world.all_reduce(as_strided(base[1:2], (2,), (-8,)))
        same(base, [size] * 8)
        for kind, pattern, view in (
            (collshim.Error, "has only 64", as_strided(base[2:], (7,), (8,))),
            (collshim.Error, "has only 64", as_strided(base, (2,), (1 << 40,))),
            (collshim.Error, "has only 64", memoryview(as_strided(base, (1 << 20,), (8,))[1:])),
            (collshim.Error, "8 bytes before", as_strided(base[1:], (3,), (-8,))),
            (ValueError, "outside of its base", as_strided(base, (99,), (8,))[50:]),
            (ValueError, "outside of its base", as_strided(base, (9,), (-8,))[1:]),
        ):
            with raises(kind, pattern):
                world.send(view, rank)
    with raises(ValueError, "outside of its base"):
        world.all_reduce(as_strided(np.zeros(0), (1 << 20,), (8,)))


def check_memory_that_changed_under_a_view(world, rank, size):
    base = np.zeros(1 << 20)
    tail = base[-5:]
    base.resize(1, refcheck=False)
    with raises(ValueError, "resized or freed"):
        world.all_reduce(tail)

    mapping = mmap.mmap(-1, 64)
    mapped = np.ndarray(8, "int64", mapping)
    receiving = world.recv(mapped, rank, async_op=True)
    with raises(BufferError):
        mapping.close()
    world.send(np.arange(8), rank)
    receiving.wait()
    del receiving
    mapping = mmap.mmap(-1, 64)
    mapped = np.ndarray(8, "int64", mapping)
    mapping.close()
    with raises(ValueError, "is gone", "closed"):
        world.all_reduce(mapped)

    locked = np.ndarray(8, "int64", mmap.mmap(-1, 64, access=mmap.ACCESS_READ))
    interface = {**locked.__array_interface__, "data": (locked.ctypes.data, False)}
    with raises(TypeError, "read-only"):
        world.all_reduce(np.asarray(SimpleNamespace(__array_interface__=interface, base=locked)))

    bits = np.zeros(8, "uint16")
    marked = collshim.as_dtype(bits, "bfloat16")
    bits.dtype = "uint8"
    with raises(collshim.Error, "has only 16"):
        world.all_reduce(marked)


def check_odd_layouts(world, rank, size):
    misaligned = np.zeros(8 * 40000 + 1, "uint8")[1:].view("float64")
    misaligned[:] = values(rank, 40000)
    world.all_reduce(misaligned)
    same(misaligned, everyone(size, 40000).sum(axis=0))

    base = np.ones(16, "int32")
    world.all_reduce(as_strided(base, (3, 3), (8, 12)))
    same(np.flatnonzero(base == size), [0, 2, 3, 4, 5, 6, 7, 8, 10])
    with raises(collshim.Error, "coincide"):
        world.all_reduce(as_strided(base, (4, 3), (8, 12)))
    world.all_reduce(as_strided(base, (0, 5), (1 << 50, 4)))

    deep = np.ones((2,) * 8 + (1,) * 56, "int32")
    world.all_reduce(deep[::-1].T)
    assert (deep == size).all()


def check_overlapping_outputs(world, rank, size):
    whole = np.zeros(8, "int64")
    world.all_gather(np.arange(4) + 10 * rank, [whole[0:4], whole[2:6], whole[4:8]])
    same(whole, [0, 1, 10, 11, 20, 21, 22, 23])


def check_mismatch_has_a_status(world, rank, size):
    group, status = world.create(range(size)), None
    try:
        group.all_reduce(values(rank, 1 + rank), async_op=True).wait()
    except collshim.Error as error:
        status = error.status
    assert status == "mismatch"


def check_abort_from_another_thread(world, rank, size):
    group = world.create(range(size))
    world.barrier()
    if rank == 0:
        threading.Timer(0.1, group.abort, ["enough"]).start()
    with raises(collshim.Error, "aborted", "enough"):
        group.recv(values(rank, 1))


def check_destroy_cancels_another_threads_receive(world, rank, size):
    group = world.create(range(size))
    if rank == 0:
        threading.Timer(0.3, group.destroy).start()
        with raises(collshim.Error, "cancelled"):
            group.recv(values(rank, 1))
    world.barrier()


def check_abort_releases_a_destroy_that_waits(world, rank, size):
    group = world.create(range(size))
    if rank == 0:
        threading.Timer(0.3, group.destroy).start()
        threading.Timer(0.6, group.abort, ["enough"]).start()
        with raises(collshim.Error, "aborted", "enough"):
            group.barrier()
    world.barrier()


def check_no_torch(world, rank, size):
    assert "torch" not in sys.modules


with collshim.init() as world:
    checks.run_all(globals(), world.info().backend, world, world.rank, world.size)
    world.barrier()
