"""Times JAX's psum on collshim and on JAX's own Gloo, in jobs that take turns.

usage: python bench/jax_psum.py [LAUNCHER...]      the default is mpirun -n 2

A process has one or the other, so each turn is a job of its own.
"""

import functools
import json
import os
import socket
import statistics
import subprocess
import sys
import time

SIZES = 1 << 10, 1 << 20, 16 << 20
TURNS = 5
CHAIN = 20
PREFIX = "times: "


def start_on_gloo() -> None:
    import jax

    import collshim

    with collshim.init() as world:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = bytearray(free.getsockname()[1].to_bytes(2, "big"))
        world.broadcast(port, root=0)
        address = f"127.0.0.1:{int.from_bytes(port, 'big')}"
        place = world.size, world.rank
    jax.distributed.initialize(address, *place, coordinator_bind_address=address)


def microseconds(size: int, sums: int) -> float:
    """Of one psum, in a jitted program of that many that each need the one before."""
    import jax
    import numpy as np
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    mesh, spec = Mesh(np.array(jax.devices()), ("i",)), PartitionSpec("i")

    @jax.jit
    @functools.partial(jax.shard_map, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
    def program(x: jax.Array) -> jax.Array:
        for _ in range(sums):
            x = jax.lax.psum(x, "i")
        return x

    ones = np.ones((mesh.size, size // 4), "float32")
    x = jax.make_array_from_callback(ones.shape, NamedSharding(mesh, spec), ones.__getitem__)
    times = []
    # Enough for the median to come after the first 20 or so, in which the heap of outputs grows.
    for _ in range(200 if size < 1 << 20 else 200 // sums):
        start = time.perf_counter()
        result = program(x).block_until_ready()
        times.append(time.perf_counter() - start)
    assert (np.asarray(result.addressable_data(0)) == float(mesh.size) ** sums).all()
    return 1e6 * statistics.median(times[2:]) / sums


def run_rank(backend: str) -> None:
    if backend == "collshim":
        import collshim.jax

        collshim.jax.initialize()
    else:
        start_on_gloo()
    import jax

    times = [microseconds(size, sums) for size in SIZES for sums in (1, CHAIN)]
    if jax.process_index() == 0:
        print(PREFIX + json.dumps(times))


def compare(launcher: list[str]) -> None:
    turns: dict[str, list[list[float]]] = {"gloo": [], "collshim": []}
    for _ in range(TURNS):
        for backend, results in turns.items():
            command = [*launcher, "env", f"RANK_OF_BENCH={backend}", sys.executable, __file__]
            output = subprocess.check_output(command, text=True, timeout=600)
            results.append(json.loads(output.partition(PREFIX)[2].splitlines()[0]))
    gloo, ours = (map(statistics.median, zip(*times, strict=True)) for times in turns.values())
    print(f"{'bytes':>9} {'psums':>6} {'Gloo us':>10} {'collshim us':>12} {'ratio':>6}")
    for size in SIZES:
        for sums in 1, CHAIN:
            theirs, mine = next(gloo), next(ours)
            print(f"{size:9} {sums:6} {theirs:10.1f} {mine:12.1f} {theirs / mine:6.1f}")


if __name__ == "__main__":
    if "RANK_OF_BENCH" in os.environ:
        run_rank(os.environ["RANK_OF_BENCH"])
    else:
        compare(sys.argv[1:] or ["mpirun", "-n", "2"])
