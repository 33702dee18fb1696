"""torch's entry points. They act only under `collshim run`, or once a program names collshim."""

import functools
import importlib
import os
import sys
from typing import Any

from . import _run
from ._library import Error
from ._queries import is_mock, query_launch

# Where launchers put the values that frameworks expect in torchrun's variables.
LOCAL_RANK_NAMES = (
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "JSM_NAMESPACE_LOCAL_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "PALS_LOCAL_RANKID",
    "FLUX_TASK_LOCAL_ID",
    "SLURM_LOCALID",
)
LOCAL_SIZE_NAMES = (
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "PALS_LOCAL_SIZE",
)


def register_backend() -> None:
    importlib.import_module("collshim.torch")


def on_torch_import() -> None:
    if _run.is_active():
        export_launch()
        from .torch import _serving  # importing it changes torch, so only here

        _serving.install()
    elif is_mock():
        register_backend()  # before `from torch.distributed import` takes what mock must wrap
    else:
        register_when_named()


def register_when_named() -> None:
    """Watches Backend(name), which is the first thing that torch does with a backend's name.

    torch 2.14 and later would call register_backend() themselves, but only after their rendezvous,
    which fails under mpirun unless it is ours.
    """
    dist = importlib.import_module("torch.distributed")
    if not dist.is_available():
        return
    original = dist.Backend.__new__

    @functools.wraps(original)
    def new(cls: type, name: Any) -> Any:
        if isinstance(name, str) and "collshim" in name.lower().replace(":", ",").split(","):
            register_backend()
        return original(cls, name)

    dist.Backend.__new__ = staticmethod(new)


def export_launch() -> None:
    """Frameworks that see none of torchrun's variables, as under srun, train alone on each rank."""
    if all(os.environ.get(name, "").strip() for name in ("RANK", "WORLD_SIZE")):
        return
    try:
        launch = query_launch()
    except Error as error:
        # Told nothing, a framework would never call init_process_group, which reports it.
        sys.stderr.write(f"collshim: {error}\n")
        return
    if launch.size > 1:
        os.environ.update(RANK=str(launch.rank), WORLD_SIZE=str(launch.size))
        local_rank = first_of(LOCAL_RANK_NAMES)
        local_size = first_of(LOCAL_SIZE_NAMES) or slurm_tasks_on_this_node()
        for name, value in (("LOCAL_RANK", local_rank), ("LOCAL_WORLD_SIZE", local_size)):
            if value:
                os.environ.setdefault(name, value)


def first_of(names: tuple[str, ...]) -> str | None:
    return next((os.environ[name] for name in names if name in os.environ), None)


def slurm_tasks_on_this_node() -> str | None:
    ranks = os.environ.get("SLURM_GTIDS")
    return str(len(ranks.split(","))) if ranks else None
