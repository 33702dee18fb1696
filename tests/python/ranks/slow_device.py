"""Loads the device of slow_device.cpp, which SLOW_DEVICE names, as `slow`."""

import contextlib
import itertools
import os
import types

import torch

torch.utils.rename_privateuse1_backend("slow")
torch.ops.load_library(os.environ["SLOW_DEVICE"])

DEVICE = torch.device("slow", 0)
GATES = itertools.count()
count = torch.ops.slow.count


def current_stream(device=None):
    return torch.accelerator.current_stream()


module = types.ModuleType("slow")
vars(module).update(
    is_available=lambda: True,
    is_initialized=lambda: True,
    _is_in_bad_fork=lambda: False,
    manual_seed_all=lambda seed: None,
    device_count=lambda: 1,
    current_device=lambda: 0,
    set_device=lambda device: None,
    get_amp_supported_dtype=list,
    current_stream=current_stream,
    stream=lambda stream: stream,
    Stream=lambda priority=0: torch.Stream(DEVICE, priority=priority),
    Event=lambda: torch.Event(DEVICE),
)
torch._register_device_module("slow", module)


@contextlib.contextmanager
def busy_stream(after_downloads=None):
    """Stops the current stream until the block ends, or else the one that makes those downloads."""
    gate = next(GATES)
    if after_downloads is None:
        torch.ops.slow.stop_at(gate)
    else:
        torch.ops.slow.stop_after_download(count("downloads") + after_downloads, gate)
    try:
        yield
    finally:
        torch.ops.slow.open(gate)


@contextlib.contextmanager
def counting(*names):
    """The dictionary is filled when the block ends."""
    before = {name: count(name) for name in names}
    yield (counts := {})
    counts.update({name: count(name) - before[name] for name in names})
