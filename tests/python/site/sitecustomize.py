"""Takes a third off the CPU time of a rank that imports torch or JAX. jobs.py puts it on the path.

Python would walk their objects many times while they load, and once more at exit.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
