"""JAX's collectives between CPU processes, on collshim. Call initialize() before JAX computes."""

import contextlib
import ctypes
import socket
import struct
from collections.abc import Iterator

from . import _trampoline  # before jax

# isort: split
import jax
from jax._src import xla_bridge

from .._group import Group, init
from .._library import Error, check
from . import _leaving, _limits

__all__ = ["initialize"]

ADDRESS_BYTES = 64
ENDPOINT = struct.Struct(f"{ADDRESS_BYTES}sH")


def initialize(*, timeout: float | None = None) -> None:
    """Takes the place of jax.distributed.initialize(). Every process of the job calls it.

    The processes find each other as in collshim.init(), and each is one CPU device. `timeout` is
    the seconds that a wait for another may last; the default is COLLSHIM_TIMEOUT's.
    """
    if jax.distributed.is_initialized() or xla_bridge.backends_are_initialized():
        raise Error(
            "call collshim.jax.initialize() once, in place of jax.distributed.initialize(), and "
            "before anything that makes an array or asks for devices",
            "argument",
        )
    world = init(timeout=timeout)
    if world.size == 1:
        world.destroy()
        return
    wrapper = ctypes.CDLL(str(_trampoline.WRAPPER))
    wrapper.collshim_xla_attach(ctypes.c_void_p(world._handle.address))
    try:
        start_xla(world, wrapper)
    except BaseException as error:
        world.abort(repr(error))
        raise
    _limits.check_each_program()
    _leaving.watch_exit(world, wrapper)


def start_xla(world: Group, wrapper: ctypes.CDLL) -> None:
    if world.info().backend == "mock":
        raise Error("JAX needs real peers, so COLLSHIM_BACKEND cannot be mock", "launch")
    if not _trampoline.came_first:
        _trampoline.load_again()
    with coordinator_address(world, wrapper) as address:
        jax.distributed.initialize(
            address,
            world.size,
            world.rank,
            cluster_detection_method="deactivate",
            coordinator_bind_address=address,
        )
    jax.config.update("jax_cpu_collectives_implementation", "mpi")  # type: ignore[no-untyped-call]
    devices = jax.device_count("cpu")
    if devices != world.size:
        raise Error(
            f"these {world.size} processes have {devices} CPU devices, but XLA's sums are right "
            "only with one in each. Leave out jax_num_cpu_devices and "
            "--xla_force_host_platform_device_count, and start more processes.",
            "unsupported",
        )


@contextlib.contextmanager
def coordinator_address(world: Group, wrapper: ctypes.CDLL) -> Iterator[str]:
    """A free port of rank 0, on a network that all ranks reach."""
    info = world.info()
    host = ctypes.create_string_buffer(b"127.0.0.1", ADDRESS_BYTES)
    if info.nodes > 1:
        check(wrapper.collshim_xla_choose_address(ctypes.c_double(info.timeout), host))
    message = bytearray(ENDPOINT.size)
    with socket.socket(socket.AF_INET6 if b":" in host.value else socket.AF_INET) as holder:
        if world.rank == 0:
            # It keeps others off the port until the coordinator, which shares it, is listening.
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind((host.value.decode(), 0))
            ENDPOINT.pack_into(message, 0, host.value, holder.getsockname()[1])
        world.broadcast(message, root=0)
        world._call("group_restart_numbering")
        padded, port = ENDPOINT.unpack(message)
        name = padded.rstrip(b"\0").decode()
        yield f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
