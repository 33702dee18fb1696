"""`collshim run`: marks a command's environment, so that its processes use collshim."""

import itertools
import os
import sys
from collections.abc import Mapping
from pathlib import Path

SHIMS = Path(__file__).parent / "_shims"
EXIT_USAGE = 2
PLAIN, WITH_NCCL = "1", "nccl"  # the values of COLLSHIM_RUN
USAGE = """usage: collshim run [--nccl] COMMAND...
       collshim run --mpi [--report] PROGRAM...

Runs COMMAND so that collshim serves PyTorch's "mpi" and "gloo" backends in it, and in every rank
that it starts. With --nccl it serves "nccl" too. For example:
  collshim run accelerate launch train.py
  collshim run torchrun --nproc-per-node 2 train.py
  collshim run --nccl torchrun --nproc-per-node 2 train.py
  mpirun -n 2 collshim run python train.py

With --mpi it serves an MPI program's collectives instead, and --report says at the end which:
  mpirun -n 4 collshim run --mpi ./solver"""


def asks_for_mpi(command: list[str]) -> bool:
    options = itertools.takewhile(lambda word: word.startswith("-") and word != "--", command)
    return "--mpi" in options


def prepare(command: list[str], environment: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The command line and environment that `collshim run COMMAND...` becomes."""
    mode = PLAIN  # also inside a run that has the flag
    while command[:1] == ["--nccl"]:
        mode, command = WITH_NCCL, command[1:]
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
    return command, {**environment, "COLLSHIM_RUN": mode, "PATH": path}


def is_active() -> bool:
    return os.environ.get("COLLSHIM_RUN", "").strip() in (PLAIN, WITH_NCCL)


def serves_nccl() -> bool:
    return os.environ.get("COLLSHIM_RUN", "").strip() == WITH_NCCL
