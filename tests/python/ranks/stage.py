"""One sum with no PyTorch. usage: stage.py BACKEND [own-mpi | child]"""

import ctypes
import os
import subprocess
import sys

import numpy as np
from checks import report

import collshim

MPI_THREAD_MULTIPLE = 3
backend, *modes = sys.argv[1:]
if "own-mpi" in modes:
    mpi = ctypes.CDLL(os.environ.get("COLLSHIM_MPI", "libmpi.so.40"), ctypes.RTLD_GLOBAL)
    mpi.MPI_Init_thread(None, None, MPI_THREAD_MULTIPLE, ctypes.byref(ctypes.c_int()))
with collshim.init(backend=backend) as world:
    if "child" in modes:
        subprocess.run([sys.executable, __file__, "auto"], env=dict(os.environ), check=True)
    ones = np.ones(1, np.int32)
    world.all_reduce(ones)
    report(f"sum {ones[0]} on {world.info().backend};")
if "own-mpi" in modes:
    mpi.MPI_Finalize()
