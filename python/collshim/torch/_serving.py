"""What `collshim run` changes in torch, so that collshim serves requests for other backends."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from .. import _run
from . import _backend, _gloo_phrases, _nccl, _rendezvous
from ._adapter import adapter

c10d: Any = dist.distributed_c10d


def install() -> None:
    served: tuple[str, ...] = ("mpi", "gloo")
    c10d._MPI_AVAILABLE = True
    if _run.serves_nccl():
        served += _nccl.NAMES
        _nccl.install()
    c10d._new_process_group_helper = serving(served, c10d._new_process_group_helper)
    c10d.ProcessGroup._get_backend_name = gloo_where_asked(c10d.ProcessGroup._get_backend_name)
    _gloo_phrases.install()


def serving(served: tuple[str, ...], original: Callable[..., Any]) -> Callable[..., Any]:
    """Every way to make a group, by name or by default, ends in this helper of torch's."""
    signature = inspect.signature(original)

    @functools.wraps(original)
    def new_process_group(*args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        given = call.arguments
        asked = given["backend"]
        given["backend"], replaced = redirect(asked, served)
        if given["group_size"] == -1:  # under "mpi", torch skips its rendezvous
            store, rank, size = _rendezvous.for_mpi(given["timeout"])
            given.update(store=store, group_rank=rank, group_size=size)
        group, store = original(*call.args, **call.kwargs)
        if replaced and group in c10d._world.pg_map:
            present_as_asked(group, asked, replaced)
        return group, store

    return new_process_group


def redirect(backend: str, served: tuple[str, ...]) -> tuple[str, dict[str, str]]:
    """Replaces the served names in a name, or in a list such as "cpu:gloo,cuda:nccl".

    Also gives what was asked for on each device that collshim takes over.
    """
    if backend in served:
        devices = dist.Backend.backend_capability.get(backend, ["cuda"])
        return _backend.NAME, dict.fromkeys(devices, backend)
    by_device = c10d.BackendConfig(backend).get_device_backend_map()
    replaced = {device: name for device, name in by_device.items() if name in served}
    if not replaced:
        return backend, replaced
    by_device = by_device | dict.fromkeys(replaced, _backend.NAME)
    if set(by_device.values()) == {_backend.NAME}:
        return _backend.NAME, replaced
    return ",".join(f"{device}:{name}" for device, name in by_device.items()), replaced


def present_as_asked(group: Any, asked: str, replaced: dict[str, str]) -> None:
    """Programs compare the name that they asked for with the group's and its profiler events'."""
    world = c10d._world
    world.pg_map[group] = asked, world.pg_map[group][1]
    device = "cpu" if "cpu" in replaced else next(iter(replaced))
    actual = c10d.BackendConfig(world.pg_backend_config[group]).get_device_backend_map()
    world.pg_backend_config[group] = ",".join(
        f"{kind}:{replaced.get(kind, replaced[device]) if name == _backend.NAME else name}"
        for kind, name in actual.items()
    )
    backend = group._get_backend(torch.device(device))
    adapter().name_events(replaced[device], getattr(backend, "wrapped_pg", backend))
    # In torch 2.13, a device mesh takes it for granted that a group bound to a GPU can split.
    if "cuda" in replaced and not getattr(backend, "supports_splitting", False):
        group.bound_device_id = None


def gloo_where_asked(original: Callable[[Any], str]) -> Callable[[Any], str]:
    """ShardedTensor takes a group for a GPU's unless the name of its type is "gloo".

    The type itself must stay "custom", or DDP's logger would cast the backend to Gloo's class.
    """

    @functools.wraps(original)
    def name_of_type(group: Any) -> str:
        name = original(group)
        if name == "custom" and group in c10d._world.pg_map:
            asked = c10d.BackendConfig(dist.get_backend(group)).get_device_backend_map()
            if set(asked.values()) == {"gloo"}:
                return "gloo"
        return name

    return name_of_type
