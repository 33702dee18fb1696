"""Keeps the collectives of DDP's communication hooks in order on a rank that has joined."""

import functools
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

from . import _backend


def install() -> None:
    """In `model.join()`, a rank that has run out of inputs calls the hooks with no backward pass.

    The adapter orders a hook's collectives only during one (hook_order.hpp), since elsewhere it
    cannot tell a hook from a program that merely takes a future. So the rank gets an empty pass.
    """
    ddp: Any = DistributedDataParallel
    original = ddp._match_all_reduce_for_bwd_pass

    @functools.wraps(original)
    def run_hooks(model: Any) -> None:
        if _backend.backend_of(model.process_group) is None:
            original(model)
            return
        leaf: Any = torch.zeros((), device="cpu", requires_grad=True)
        leaf.register_hook(lambda _: original(model))
        leaf.backward()

    ddp._match_all_reduce_for_bwd_pass = run_hooks
