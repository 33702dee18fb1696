"""A rank is killed, and the others go on with no PyTorch. usage: surviving_arrays.py VICTIM"""

import os
import signal
import sys

import numpy as np
import pytest
from checks import report

import collshim

world = collshim.init(timeout=30)
victim = int(sys.argv[1])
world.barrier()
world.barrier()
if world.rank == victim:
    os.kill(os.getpid(), signal.SIGKILL)
unwatched = np.ones(3)
with pytest.raises(collshim.Error, match=f"rank {victim} was lost"):
    world.all_reduce(unwatched, async_op=True)
    world.barrier()

with world.shrink() as survivors:
    assert survivors.lost == [victim]
    assert 1 <= survivors.completed_on_all <= survivors.completed_here <= 2
    ranks = np.empty(survivors.size, np.int64)
    survivors.all_gather_into_tensor(np.array([world.rank]), ranks)
    got = np.empty(1, np.int64)
    for turn in range(1000):
        sent = survivors.send(
            np.array([turn]), (survivors.rank + 1) % survivors.size, async_op=True
        )
        survivors.recv(got, (survivors.rank - 1) % survivors.size)
        sent.wait()
        assert got[0] == turn
    with world.salvage(ranks.tolist()) as again:
        again.barrier()
    report(f"survivors {ranks.tolist()} on {survivors.info().backend};")
world.destroy()
