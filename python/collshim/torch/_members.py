"""What torch and frameworks expect of a backend, and find only on torch's own classes."""

import functools
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from .._queries import query_group
from . import _backend
from ._adapter import adapter, address_of
from ._world import LONGEST_SECONDS

Backend: Any = torch._C._distributed_c10d.Backend

# By a backend's address, where torch does not show its options. A later backend there takes them.
kept_options: dict[int, Any] = {}


class OnOurs:
    """A member of c10d's Backend that other backends still lack. Ours has no class in Python."""

    def __init__(self, name: str, find: Callable[[Any], object]) -> None:
        self.name = name
        self.find = find

    def __get__(self, backend: Any, kind: type) -> object:
        if backend is None:
            return self
        if type(backend) is not Backend or backend.name() != _backend.NAME:
            raise AttributeError(f"{kind.__name__!r} object has no attribute {self.name!r}")
        return self.find(backend)


def install() -> None:
    members: dict[str, Callable[[Any], object]] = {
        "_set_default_timeout": lambda backend: functools.partial(set_timeout, backend),
        # With a `device_id`, torch has the other ranks call this in new_group. None need take part.
        "perform_nocolor_split": lambda _: lambda device: None,
        "options": options_of,
    }
    for name, find in members.items():
        if not hasattr(Backend, name):
            setattr(Backend, name, OnOurs(name, find))

    c10d: Any = dist.distributed_c10d
    if not hasattr(c10d, "set_timeout"):
        c10d._set_pg_timeout = for_collshim_too(c10d._set_pg_timeout)


def options_of(backend: Any) -> Any:
    address = address_of(backend)
    if address not in kept_options:
        owner = Backend if hasattr(Backend, "Options") else dist.ProcessGroup
        kept_options[address] = owner.Options(_backend.NAME)
    seconds = query_group(adapter().handle(address)).timeout
    kept_options[address]._timeout = timedelta(seconds=min(seconds, LONGEST_SECONDS))
    return kept_options[address]


def set_timeout(backend: Any, timeout: timedelta) -> None:
    adapter().set_timeout(backend, timeout // timedelta(milliseconds=1))


def for_collshim_too(original: Callable[..., None]) -> Callable[..., None]:
    """Older releases set the timeout of their own classes alone, and warn if they find none."""

    @functools.wraps(original)
    def set_pg_timeout(timeout: timedelta, group: Any = None) -> None:
        resolved = group or dist.group.WORLD
        devices = getattr(resolved, "_device_types", [])
        backends = [_backend.backend_of(resolved, device) for device in devices]
        for backend in filter(None, backends):
            set_timeout(backend, timeout)
        if not (backends and all(backends)):
            original(timeout, group)

    return set_pg_timeout
