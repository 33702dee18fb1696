"""`collshim run`: marks a command's environment, and acts on the mark when torch is imported."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from ._library import Error
from ._queries import query_launch

SHIMS = Path(__file__).parent / "_shims"
EXIT_USAGE = 2
USAGE = """usage: collshim run COMMAND...

Runs COMMAND so that collshim serves PyTorch's "mpi" and "gloo" backends in it, and in every rank
that it starts. For example:
  collshim run accelerate launch train.py
  collshim run torchrun --nproc-per-node 2 train.py
  mpirun -n 2 collshim run python train.py"""

# Where launchers put the values that frameworks expect in torchrun's variables.
LOCAL_RANK_NAMES = ("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID")
LOCAL_SIZE_NAMES = ("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS")


def prepare(command: list[str], environment: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The command line and environment that `collshim run COMMAND...` becomes."""
    if command[:1] in (["-h"], ["--help"]):
        print(USAGE)
        sys.exit()
    if command[:1] == ["--"]:
        command = command[1:]
    if not command or not command[0] or command[0].startswith("-"):
        print(USAGE, file=sys.stderr)
        sys.exit(EXIT_USAGE)
    if environment.get("TORCH_DEVICE_BACKEND_AUTOLOAD", "1") != "1":
        sys.exit(
            "collshim: `run` needs torch to load plug-ins. Unset TORCH_DEVICE_BACKEND_AUTOLOAD."
        )

    if Path(command[0]).name in ("mpirun", "mpiexec"):
        command = [str(SHIMS / "forward-settings"), *command]
    path = f"{SHIMS}{os.pathsep}{environment.get('PATH', os.defpath)}"
    return command, {**environment, "COLLSHIM_RUN": "1", "PATH": path}


def is_active() -> bool:
    return os.environ.get("COLLSHIM_RUN", "").strip() == "1"


def on_torch_import() -> None:
    if is_active():
        export_launch()
        from .torch import _patches

        _patches.serve_mpi_and_gloo()


def export_launch() -> None:
    """Frameworks that see none of torchrun's variables, as under srun, train alone on each rank."""
    if all(os.environ.get(name, "").strip() for name in ("RANK", "WORLD_SIZE")):
        return
    try:
        launch = query_launch()
    except Error:
        return  # init_process_group reports it, if this process is a rank at all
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
