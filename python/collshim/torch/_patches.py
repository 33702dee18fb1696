"""What `import collshim.torch` changes in torch. _serving.py has what `collshim run` adds."""

import functools
import importlib
import inspect
import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch.utils._pytree import tree_map_only

from .._queries import is_mock
from . import _backend, _destroy, _join, _members, _rendezvous, _shrink

c10d: Any = dist.distributed_c10d


def install() -> None:
    # torch refuses to register a second handler for a scheme.
    handlers = importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers
    handlers["env"] = _rendezvous.around(_rendezvous.guarded(handlers["env"]))
    handlers["tcp"] = _rendezvous.guarded(handlers["tcp"])
    c10d.rendezvous = _rendezvous.for_group
    _members.install()
    keep_lazy_views()
    _join.install()
    if hasattr(c10d, "_create_shrunk_process_group"):
        c10d._create_shrunk_process_group = _shrink.with_our_type(c10d._create_shrunk_process_group)

    for name, wrap in (
        ("destroy_process_group", _destroy.prepared),
        ("monitored_barrier", for_collshim_too),
        ("broadcast_object_list", skipped_on_mock),
        ("scatter_object_list", skipped_on_mock),
        ("recv_object_list", skipped_on_mock),
    ):
        setattr(c10d, name, wrap(getattr(c10d, name)))
        setattr(dist, name, getattr(c10d, name))

    # The library keeps a flight record, and torch's would double the cost of a small call.
    if "TORCH_FR_BUFFER_SIZE" not in os.environ:
        getattr(c10d, "_FR_SELF_RECORDING_BACKENDS", set[str]()).add(_backend.NAME)


@functools.cache  # the kernels last as long as the result does
def keep_lazy_views() -> torch.library.Library:
    """torch would pass a copy of a negated or conjugated view, and so lose what is written."""
    kernels = torch.library.Library("c10d", "IMPL")
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith("c10d::"):
            packet, _, overload = name.removeprefix("c10d::").partition(".")
            operator = getattr(getattr(torch.ops.c10d, packet), overload or "default")
            for key in ("Negative", "Conjugate"):
                kernel = functools.partial(call_with_lazy_views, operator)
                kernels.impl(operator, kernel, key, with_keyset=True)
    return kernels


def call_with_lazy_views(operator: Any, keys: Any, *args: Any, **kwargs: Any) -> Any:
    """Other backends get the copies that torch would have made."""
    boxed = (arg for arg in args if isinstance(arg, torch.ScriptObject))
    group = next((dist.ProcessGroup.unbox(arg) for arg in boxed), None)
    if _backend.backend_of(group) is None:
        args = tree_map_only(torch.Tensor, lambda view: view.resolve_conj().resolve_neg(), args)
    for key in (torch._C.DispatchKey.Negative, torch._C.DispatchKey.Conjugate):
        keys = keys.remove(key)
    return operator.redispatch(keys, *args, **kwargs)


def for_collshim_too(original: Callable[..., None]) -> Callable[..., None]:
    """torch 2.13 allows a monitored barrier only under the name "gloo"."""

    @functools.wraps(original)
    def monitored_barrier(
        group: dist.ProcessGroup | None = None,
        timeout: timedelta | float | None = None,
        wait_all_ranks: bool = False,
    ) -> None:
        resolved = group or dist.group.WORLD
        if resolved is None or _backend.backend_of(resolved) is None:
            original(group, timeout, wait_all_ranks)
        elif timeout is None:
            resolved.monitored_barrier(wait_all_ranks=wait_all_ranks)
        else:
            limit = timeout if isinstance(timeout, timedelta) else timedelta(seconds=timeout)
            resolved.monitored_barrier(limit, wait_all_ranks)

    return monitored_barrier


def skipped_on_mock(original: Callable[..., Any]) -> Callable[..., Any]:
    """On `mock` a receiver keeps its own objects. torch would unpickle memory that nobody wrote."""
    signature = inspect.signature(original)

    @functools.wraps(original)
    def receive_objects(*args: Any, **kwargs: Any) -> Any:
        if is_mock():
            given = signature.bind(*args, **kwargs).arguments
            backend = _backend.backend_of(given.get("group") or dist.group.WORLD)
            if backend is not None:
                if shares := given.get("scatter_object_input_list"):
                    given["scatter_object_output_list"][0] = shares[backend.rank()]
                return None
        return original(*args, **kwargs)

    return receive_objects
