"""Gives the compiled adapter's functions to Python. adapter/binding.hpp has the other half."""

import ctypes
import functools
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist

from . import _compile, _interrupt

CPU = torch.device("cpu")


@functools.cache
def adapter() -> SimpleNamespace:
    module = SimpleNamespace(
        error_type=dist.DistBackendError,
        tensor_type=torch.Tensor,
        address_of=address_of,
        backend_at=backend_at,
    )
    start = _compile.load().start
    start.argtypes, start.restype = [ctypes.py_object], ctypes.py_object
    start(module)
    _interrupt.raise_before_errors(module.due_exception_or)
    return module


def address_of(backend: Any) -> int:
    """Of the C++ object, which lasts only as long as something else holds it."""
    carrier = dist.ProcessGroup(0, 1)
    carrier.bound_device_id = getattr(backend, "bound_device_id", None)  # or it would be cleared
    carrier._register_backend(CPU, dist.ProcessGroup.BackendType.CUSTOM, backend)
    return int(torch.classes.collshim.Carrier.unpack(carrier.boxed()))


def backend_at(address: int) -> Any:
    return dist.ProcessGroup.unbox(torch.classes.collshim.Carrier.pack(address))._get_backend(CPU)
