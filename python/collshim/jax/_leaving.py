"""Tells the peers that this process is ending.

JAX's own exit handler waits for all processes, and those may be waiting for this one.
"""

import atexit
import contextlib
import ctypes
import threading
import time

from .._exit import uncaught_error
from .._group import Group
from .._library import Error

IDLE_SECONDS = 2.0
IDLE_SHARE = 0.05


def leave_once_idle(world: Group, wrapper: ctypes.CDLL, ending: threading.Event) -> None:
    """XLA may still be running what the program dispatched, and cannot be asked."""
    wrapper.collshim_xla_leave.restype = ctypes.c_bool
    ending.wait()
    while True:
        used = time.process_time()
        time.sleep(IDLE_SECONDS)
        if time.process_time() - used < IDLE_SHARE * IDLE_SECONDS and wrapper.collshim_xla_leave():
            break
    with contextlib.suppress(Error):  # the calls that it ended have raised it
        world.destroy()


def watch_exit(world: Group, wrapper: ctypes.CDLL) -> None:
    ending = threading.Event()  # no thread can be started at exit
    threading.Thread(target=leave_once_idle, args=(world, wrapper, ending), daemon=True).start()

    @atexit.register
    def tell_peers() -> None:
        if error := uncaught_error():
            wrapper.collshim_xla_abort(error.encode())
        else:
            ending.set()
