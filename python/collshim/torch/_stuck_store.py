"""Ends a call to a TCPStore whose server is stopped.

After its timeout a TCPStore asks the server to cancel the wait, and waits for the answer for ever.
It has no way to be closed, so its connection is shut down under it.
"""

import contextlib
import os
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

import torch.distributed as dist

from ._interrupt import overdue

GRACE_SECONDS = 2.0
STEP_SECONDS = 0.25
AS_IT_IS = socket.SOCK_STREAM | socket.SOCK_NONBLOCK  # keeps Python from setting the socket's mode


@contextlib.contextmanager
def cut_off_after(base: dist.Store, seconds: float) -> Iterator[None]:
    """A call through `base` that outlasts `seconds` by the grace raises DistNetworkError.

    One that holds up Ctrl-C is ended too.
    """
    over = threading.Event()

    def watch(port: int) -> None:
        # In steps, so that time in which this process is suspended does not count.
        for _ in range(int((seconds + GRACE_SECONDS) / STEP_SECONDS)):
            if over.wait(STEP_SECONDS):
                return
            if overdue.is_set():
                break
        shut_connections_to(port)

    with contextlib.ExitStack() as stack:
        if isinstance(base, dist.TCPStore):
            watcher = threading.Thread(target=watch, args=(base.port,), daemon=True)
            with contextlib.suppress(RuntimeError):  # a later step names the limit on threads
                watcher.start()
                stack.callback(watcher.join)
                stack.callback(over.set)
        yield


def shut_connections_to(port: int) -> None:
    for entry in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            if entry.is_socket():
                with socket.socket(type=AS_IT_IS, fileno=os.dup(int(entry.name))) as connection:
                    if connection.getpeername()[1:2] == (port,):
                        connection.shutdown(socket.SHUT_RDWR)
