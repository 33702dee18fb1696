"""Shares the process with mpi4py, which is imported "before" or "after" collshim starts MPI."""

import importlib
import sys

import numpy as np
from checks import report

import collshim

if sys.argv[1] == "before":
    importlib.import_module("mpi4py.MPI")
collshim.init().destroy()
world = collshim.init()
MPI = importlib.import_module("mpi4py.MPI")

backwards = MPI.COMM_WORLD.Split(0, -world.rank)
with collshim.init(comm=backwards) as group:
    ranks = np.zeros(world.size, "int64")
    group.all_gather_into_tensor(np.array([world.rank], "int64"), ranks)
    comm = group.to_mpi_comm()
    assert comm.allgather(world.rank) == ranks.tolist()
    comm.Free()
report(f"order {ranks.tolist()}")
