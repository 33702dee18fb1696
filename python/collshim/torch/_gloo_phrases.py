"""Adds to a monitored barrier's error the phrases that programs written for Gloo look for."""

import functools
import re
from datetime import timedelta
from typing import Any

import torch.distributed as dist

from . import _backend

CAME = re.compile(r"\branks? ([\d, -]+) called barrier")  # in the library's roll call


def install() -> None:
    group_class: Any = dist.ProcessGroup
    original = group_class.monitored_barrier

    @functools.wraps(original)
    def monitored_barrier(group: Any, *args: Any, **kwargs: Any) -> None:
        try:
            original(group, *args, **kwargs)
        except dist.DistBackendError as error:
            came = CAME.search(str(error))
            if came and _backend.backend_of(group) is not None:
                absent = sorted(set(range(group.size())) - ranks_in(came[1]))
                phrase = phrase_for(group.rank(), absent, *args, **kwargs)
                error.args = (f"{error} In Gloo's words: {phrase}.",)
            raise

    group_class.monitored_barrier = monitored_barrier


def ranks_in(ranges: str) -> set[int]:
    """Reads a list such as "0, 2-4"."""
    ends = (part.split("-") for part in ranges.split(", "))
    return {rank for pair in ends for rank in range(int(pair[0]), int(pair[-1]) + 1)}


def phrase_for(
    rank: int, absent: list[int], timeout: timedelta | None = None, wait_all_ranks: bool = False
) -> str:
    """Gloo's ranks all report to rank 0, so there only that one names the absent."""
    if rank != 0:
        return (
            f"Rank {rank} successfully reached monitoredBarrier, but received errors while waiting "
            "for send/recv from rank 0"
        )
    if not absent or timeout == timedelta(0):
        return "Rank 0 timed out in monitoredBarrier"
    if wait_all_ranks:
        return f"Ranks {', '.join(map(str, absent))} failed to pass monitoredBarrier"
    return f"Rank {absent[0]} failed to pass monitoredBarrier"
