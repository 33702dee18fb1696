"""JAX across processes. The argument names what to do."""

import re
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import collshim.jax


def say(text):
    print(f"{text};\n", end="", flush=True)


def place(array, mesh, spec):
    return jax.make_array_from_callback(array.shape, NamedSharding(mesh, spec), array.__getitem__)


def assert_shards_equal(sharded, expected, tolerance=0):
    for shard in sharded.addressable_shards:
        np.testing.assert_allclose(shard.data, expected[shard.index], rtol=0, atol=tolerance)


def on_rows(function, rows, devices=None):
    """Each device has one row."""
    mesh = Mesh(np.array(devices or jax.devices()), ("i",))
    mapped = jax.shard_map(function, mesh=mesh, in_specs=P("i"), out_specs=P("i"))
    return jax.block_until_ready(jax.jit(mapped)(place(rows, mesh, P("i"))))


def collectives():
    n = jax.process_count()
    lax = jax.lax
    for dtype, width in ("float32", 30000), ("int8", 1), ("uint32", 5), ("complex64", 3):
        rows = (np.arange(n * n * width).reshape(n, n * width) % 7).astype(dtype)
        total = rows.sum(0, dtype=dtype)
        blocks = rows.reshape(n, n, width)
        ring = [(i, (i + 1) % n) for i in range(n)]
        for function, expected in [
            (lambda x: lax.psum(x, "i"), np.tile(total, (n, 1))),
            (lambda x: lax.all_gather(x, "i", axis=1, tiled=True), np.tile(rows.ravel(), (n, 1))),
            (
                lambda x: lax.psum_scatter(x, "i", scatter_dimension=1, tiled=True),
                total.reshape(n, -1),
            ),
            (
                lambda x: lax.all_to_all(x, "i", 1, 1, tiled=True),
                blocks.swapaxes(0, 1).reshape(n, -1),
            ),
            (lambda x, ring=ring: lax.ppermute(x, "i", ring), np.roll(rows, 1, 0)),
        ]:
            assert_shards_equal(on_rows(function, rows), expected)
    rows = np.arange(n * 2.0, dtype="float32").reshape(n, 2)
    assert_shards_equal(on_rows(lambda x: lax.pmax(x, "i"), rows), np.tile(rows[-1], (n, 1)))
    halves = on_rows(lambda x: lax.psum(x.astype(jnp.bfloat16), "i").astype("float32"), rows)
    assert_shards_equal(halves, np.tile(rows.sum(0), (n, 1)))
    backwards = on_rows(
        lambda x: lax.all_gather(x, "i", axis=1, tiled=True), rows, jax.devices()[::-1]
    )
    assert_shards_equal(backwards, np.tile(rows.ravel(), (n, 1)))


def has_huge_page_advice(address):
    mapping = r"^(\w+)-(\w+) .*?^VmFlags:(.*?)$"
    found = re.findall(mapping, Path("/proc/self/smaps").read_text(), re.MULTILINE | re.DOTALL)
    return any(
        int(start, 16) <= address < int(end, 16) and "hg" in flags.split()
        for start, end, flags in found
    )


def large_outputs():
    """Too large for malloc to reuse advised memory, and flat, or XLA would copy them once more."""
    lax = jax.lax
    rows = np.arange(2 * (18 << 20), dtype="int32").reshape(2, -1)
    total = rows.sum(0, dtype="int32")
    for function, expected in [
        (lambda x: lax.psum(x, "i"), np.tile(total, 2)),
        (lambda x: lax.all_gather(x, "i", tiled=True), np.tile(rows.ravel(), 2)),
        (lambda x: lax.psum_scatter(x, "i", tiled=True), total),
        (lambda x: lax.ppermute(x, "i", [(0, 1), (1, 0)]), rows[::-1].ravel()),
    ]:
        result = on_rows(function, rows.ravel())
        (shard,) = result.addressable_shards
        assert np.array_equal(shard.data, expected[shard.index])
        start, size = shard.data.unsafe_buffer_pointer(), shard.data.nbytes
        assert has_huge_page_advice(start + size // 2)
        assert not has_huge_page_advice(start - 1)


def training():
    """Data parallel along one axis and tensor parallel along the other, against one device."""

    @jax.jit
    def step(weights, x, y):
        def loss(weights):
            return jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] - y) ** 2)

        value, gradients = jax.value_and_grad(loss)(weights)
        return [w - 0.05 * g for w, g in zip(weights, gradients, strict=True)], value

    random = np.random.default_rng(0)
    shapes = (16, 32), (32, 4), (64, 16), (64, 4)
    specs = P(None, "model"), P("model", None), P("data"), P("data")
    arrays = [random.normal(size=shape).astype("float32") for shape in shapes]
    mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("data", "model"))
    placed = [place(array, mesh, spec) for array, spec in zip(arrays, specs, strict=True)]
    alone, sharded, losses = arrays[:2], placed[:2], []
    for _ in range(10):
        alone, expected = step(alone, *arrays[2:])
        sharded, loss = step(sharded, *placed[2:])
        np.testing.assert_allclose(loss, expected, rtol=1e-5)
        losses.append(float(loss))
    assert losses[-1] < losses[0] / 2
    for ours, expected in zip(sharded, alone, strict=True):
        assert_shards_equal(ours, np.asarray(expected), 1e-5)


def partial_mesh():
    pair = jax.devices()[:2]
    rows = np.ones((2, 3), "float32")
    if jax.process_index() < 2:
        assert_shards_equal(on_rows(lambda x: x + 1, rows, pair), rows + 1)
        try:
            on_rows(lambda x: jax.lax.psum(x, "i"), rows, pair)
        except collshim.Error as error:
            say(error)


def groups_that_only_some_have():
    """After the first program, only processes 2 and 3 lack their group for the second."""
    rows = np.ones((4, 1), "float32")
    for groups in [[0, 1], [2, 3]], [[0, 1], [3, 2]], [[0, 2], [1, 3]]:
        gather = lambda x, g=groups: jax.lax.all_gather(x, "i", axis_index_groups=g).sum(0)  # noqa: E731
        assert_shards_equal(on_rows(gather, rows), 2 * rows)


def float16():
    on_rows(lambda x: jax.lax.psum(x, "i"), np.ones((jax.process_count(), 3), "float16"))


def sum_of_width(width):
    on_rows(lambda x: jax.lax.psum(x, "i"), np.ones((jax.process_count(), width), "float32"))


def mismatch():
    sum_of_width(3 + jax.process_index())


def exception():
    sum_of_width(1)
    if jax.process_index() == 1:
        raise ValueError("no more data")
    sum_of_width(1)


def early_exit():
    sum_of_width(1)
    if jax.process_index() == 1:
        sys.exit()
    sum_of_width(1)


def last_result_is_dropped():
    """Process 1 comes to its exit long before its part of the sum is done, or asked for."""
    mesh = Mesh(np.array(jax.devices()), ("i",))
    rows = place(np.ones((2, 1), "float32"), mesh, P("i"))
    total = jax.jit(
        jax.shard_map(lambda x: jax.lax.psum(x, "i"), mesh=mesh, in_specs=P("i"), out_specs=P())
    )
    total(rows).block_until_ready()
    if jax.process_index() == 0:
        time.sleep(5)
        assert np.asarray(total(rows)) == 2
    else:
        total(rows)


def too_large():
    mesh = Mesh(np.array(jax.devices()), ("i",))

    def compile_for(function, elements):
        rows = jax.ShapeDtypeStruct((2, elements), "float32", sharding=NamedSharding(mesh, P("i")))
        mapped = jax.shard_map(function, mesh=mesh, in_specs=P("i"), out_specs=P("i"))
        jax.jit(mapped).lower(rows).compile()

    compile_for(lambda x: jax.lax.psum(x, "i"), (1 << 30) + 1)
    compile_for(lambda x: jax.lax.ppermute(x, "i", [(0, 1)]), (1 << 30) + 1)


def twice():
    collshim.jax.initialize()


collshim.jax.initialize(timeout=60)
for name in sys.argv[1:]:
    globals()[name]()
    say(f"passed {name} on {jax.process_count()}")
