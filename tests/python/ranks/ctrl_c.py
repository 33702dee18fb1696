"""What the rank scripts that press Ctrl-C have in common."""

import contextlib
import os
import signal
import threading
import time

DELAY = 0.3
SLACK = 10  # for a loaded machine; a wait that is not ended lasts for minutes

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it


def press(number=signal.SIGINT):
    threading.Timer(DELAY, os.kill, (os.getpid(), number)).start()


def expect_interrupted(call, *arguments):
    start = time.monotonic()
    press()
    try:
        call(*arguments)
    except KeyboardInterrupt:
        assert time.monotonic() - start < DELAY + 1 + SLACK
    else:
        raise AssertionError("no KeyboardInterrupt was raised")


@contextlib.contextmanager
def handled_by(handler, number=signal.SIGINT):
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


def late(rank):
    """Rank 1 comes well after rank 0 has had its signal, and would have been interrupted."""
    time.sleep((DELAY + 0.8) * (rank == 1))
