"""What the library knows about a call, a group or the launch."""

import os
from ctypes import byref
from dataclasses import dataclass

from . import _abi
from ._library import check, library, value_of


@dataclass(frozen=True)
class Capability:
    support: str  # "native", "fallback" or "unsupported"
    detail: str  # what runs, what it is built from, or why it is unsupported


@dataclass(frozen=True)
class GroupInfo:
    backend: str  # "shm", "mpi", "shm+gloo", ...
    reason: str  # why that backend
    nodes: int  # sets of ranks that share memory
    node: int  # this rank's set
    node_size: int
    shared_bytes: int  # per rank
    timeout: float
    threads: int = 1  # that a large call uses
    packages: int = 1  # that this node's ranks are bound to
    caches: int = 1  # of the last level, likewise
    out_of_order: bool = False  # rank order leaves a package or a cache, and comes back to it
    any_order: bool = False  # the tuning allows sums in the order of the binding
    eager: bool = False


def query_capability(backend: str, operation: str, dtype: str, op: str = "sum") -> Capability:
    """What `backend` does with such a call. Needs no running job."""
    found = _abi.Capability()
    check(
        library().collshim_query_capability(
            value_of("backend", backend),
            value_of("operation", operation),
            value_of("dtype", dtype),
            value_of("redop", op),
            byref(found),
        )
    )
    return Capability(_abi.SUPPORT_NAMES[found.support], found.detail.decode())


def query_group(handle: int) -> GroupInfo:
    found = _abi.GroupInfo()
    check(library().collshim_query_group(handle, byref(found)))
    return GroupInfo(
        found.name.decode(),
        found.reason.decode(),
        found.nodes,
        found.node,
        found.node_size,
        found.shared_bytes,
        found.timeout,
        found.threads,
        found.packages,
        found.caches,
        found.out_of_order,
        found.any_order,
        found.eager,
    )


def query_launch() -> _abi.LaunchInfo:
    found = _abi.LaunchInfo()
    check(library().collshim_query_launch(byref(found)))
    return found


def is_mock() -> bool:
    return os.environ.get("COLLSHIM_BACKEND", "").strip().lower() == "mock"
