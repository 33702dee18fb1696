"""Rank 1 stays away from the call that rank 0 makes, until rank 0 has given up."""

import sys
import time
from pathlib import Path

import collshim

call, folder = sys.argv[1], Path(sys.argv[2])
given_up = folder / "given up"
world = collshim.init(timeout=3, warn_after=0.5, trace_dir=folder)
if world.rank == 1:
    while not given_up.exists():
        time.sleep(0.05)
else:
    try:
        world.barrier() if call == "barrier" else world.create([0, 1], timeout=1)
    finally:
        given_up.touch()
