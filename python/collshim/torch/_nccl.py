"""What `collshim run --nccl` changes in torch, for programs that count on NCCL being there."""

import functools
import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist

from . import _backend

c10d: Any = dist.distributed_c10d

NAMES = ("nccl", "nccl2", "nccl-lazy", "nccl-legacy")


def install() -> None:
    # NCCL's shorter default would pass for the program's own choice, and beat COLLSHIM_TIMEOUT.
    c10d.default_pg_nccl_timeout = c10d.default_pg_timeout
    c10d.barrier = dist.barrier = without_device_ids(c10d.barrier)
    c10d._get_split_source = unless_collshim(c10d._get_split_source)
    for name in ("init_process_group", "new_group"):
        setattr(c10d, name, without_absent_device(getattr(c10d, name)))
        setattr(dist, name, getattr(c10d, name))
    if dist.is_nccl_available():
        return
    # c10d keeps its own answer, which guards its uses of what this build lacks.
    vars(dist).update(is_nccl_available=lambda: True, ProcessGroupNCCL=ProcessGroupNCCL)
    c10d.ProcessGroupNCCL = ProcessGroupNCCL
    # The profiler and c10d's log of errors ask for it whenever the backend's name is "nccl".
    vars(torch.cuda.nccl).update(version=lambda: (0, 0, 0))


def without_device_ids(original: Callable[..., Any]) -> Callable[..., Any]:
    """Only NCCL's barrier needs a GPU. torch would make a tensor on it, and it may not exist."""

    @functools.wraps(original)
    def barrier(
        group: Any = None, async_op: bool = False, device_ids: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if device_ids is not None and _backend.backend_of(group or dist.group.WORLD) is not None:
            device_ids = None
        return original(group, async_op, device_ids, *args, **kwargs)

    return barrier


def unless_collshim(original: Callable[..., Any]) -> Callable[..., Any]:
    """In new_group, torch has outsiders call a method of NCCL's class on the backend found here."""

    @functools.wraps(original)
    def split_source(*args: Any, **kwargs: Any) -> Any:
        backend = original(*args, **kwargs)
        return None if backend is None or backend.name() == _backend.NAME else backend

    return split_source


def without_absent_device(original: Callable[..., Any]) -> Callable[..., Any]:
    """With no GPU, torch would refuse a `device_id`, which is there for NCCL's sake."""
    signature = inspect.signature(original)

    @functools.wraps(original)
    def make_group(*args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        has_device = getattr(torch, "accelerator", torch.cuda).is_available  # from torch 2.6
        if call.arguments.get("device_id") is not None and not has_device():
            call.arguments["device_id"] = None
        return original(*call.args, **call.kwargs)

    return make_group


class ProcessGroupNCCL:
    """For a torch without NCCL, so that a program can still fill in its `pg_options`."""

    NCCL_CTA_POLICY_DEFAULT, NCCL_CTA_POLICY_EFFICIENCY, NCCL_CTA_POLICY_ZERO = range(3)
    NCCLConfig = SimpleNamespace

    class Options:
        def __init__(self, is_high_priority_stream: bool = False) -> None:
            self.is_high_priority_stream = is_high_priority_stream
            self.config = SimpleNamespace()
            self._timeout = c10d.default_pg_timeout
