"""Has Ctrl-C end the waits in which the main thread is in torch's own C++.

Such a wait, for a future or at the end of a backward pass, ends only with its collective. So a
thread learns of the signal through Python's wake-up descriptor, and fails the stuck groups.
"""

import contextlib
import ctypes
import fcntl
import functools
import os
import queue
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from .._interrupt import unheard
from .._library import library

Result = TypeVar("Result")

PIPE_BYTES = 1 << 16
STEP_SECONDS = 0.02
STALL_SECONDS = 0.3  # a call that is only under way gets this long to finish

pipe: list[int] = []
overdue = threading.Event()  # KeyboardInterrupt is due, and the main thread cannot tell


def watch() -> None:
    """Does nothing on other threads than the main one, or while the program has the descriptor."""
    if threading.current_thread() is not threading.main_thread():
        return
    # Later steps name the limits on files and threads.
    with contextlib.suppress(OSError, RuntimeError):
        if not pipe:
            start()
        if (theirs := signal.set_wakeup_fd(pipe[1], warn_on_full_buffer=False)) not in (
            -1,
            pipe[1],
        ):
            signal.set_wakeup_fd(theirs)


def start() -> None:
    ends: list[int] = []
    with contextlib.ExitStack() as unless_started, contextlib.ExitStack() as originals:
        for end in (opened := os.pipe()):
            originals.callback(os.close, end)
        for end in opened:  # a standard stream may be closed
            ends.append(fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3))
            unless_started.callback(os.close, ends[-1])
        os.set_blocking(ends[1], False)
        threading.Thread(target=listen, args=ends[:1], name="collshim-ctrl-c", daemon=True).start()
        unless_started.pop_all()
    pipe.extend(ends)


def forget() -> None:
    """A forked child's signals are not its parent's."""
    if pipe and (theirs := signal.set_wakeup_fd(-1)) not in (-1, pipe[1]):
        with contextlib.suppress(OSError, ValueError):
            signal.set_wakeup_fd(theirs)
    while pipe:
        with contextlib.suppress(OSError):
            os.close(pipe.pop())
    overdue.clear()


os.register_at_fork(after_in_child=forget)


def listen(signals: int) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    more = select.poll()
    more.register(signals, select.POLLIN)
    with contextlib.suppress(OSError):
        while numbers := os.read(signals, PIPE_BYTES):
            raises = signal.getsignal(signal.SIGINT) is signal.default_int_handler
            # The main thread may already have raised it, and gone on to another wait.
            if signal.SIGINT in numbers and raises and not note_interrupt_in_hand():
                release_main_thread()
                note_interrupt_in_hand()
                if more.poll(0):  # what came meanwhile has been heard too
                    os.read(signals, PIPE_BYTES)


def note_interrupt_in_hand() -> bool:
    """Whether the main thread is handling a KeyboardInterrupt that this has not seen before."""
    handled: Any = sys._current_exceptions().get(threading.main_thread().ident or 0)
    error = handled[1] if isinstance(handled, tuple) else handled  # a tuple before Python 3.12
    if not isinstance(error, KeyboardInterrupt) or hasattr(error, "_collshim_saw"):
        return False
    vars(error)["_collshim_saw"] = True
    return True


def release_main_thread() -> None:
    """Python makes a pending call on the main thread, as soon as that could run a handler."""
    unheard.add(signal.SIGINT)
    api = ctypes.pythonapi
    if api["Py_AddPendingCall"](api["PySet_Clear"], ctypes.py_object(unheard)) != 0:
        return
    start = time.monotonic()
    while unheard:
        if time.monotonic() - start > STALL_SECONDS:
            overdue.set()
            library().collshim_interrupt(STALL_SECONDS)
        time.sleep(STEP_SECONDS)
    overdue.clear()


def raise_before_errors(due_exception_or: Callable[..., Any]) -> None:
    """torch raises the error of the failed group, and Python would raise KeyboardInterrupt only
    later, outside the program's `try`. This changes nothing unless a signal is pending.
    """
    error_type: Any = dist.DistBackendError
    future_type: Any = torch._C.Future
    # From Python 3.12 on, a constructor that raises gets a note. Before, it has to raise.
    error_type.__new__ = due_exception_or(error_type.__new__, sys.version_info >= (3, 12))
    original = future_type.wait

    @functools.wraps(original)
    def wait(future: object) -> Any:
        try:
            return original(future)
        except RuntimeError:  # which is all that is left of an error after then()
            ctypes.pythonapi.PyErr_CheckSignals()
            raise

    future_type.wait = wait


def aside(call: Callable[[], Result]) -> Result:
    """For a call that nothing can end. After Ctrl-C it goes on, on a thread of its own."""
    outcomes: queue.SimpleQueue[tuple[Any, Exception | None]] = queue.SimpleQueue()

    def run() -> None:
        try:
            outcomes.put((call(), None))
        except Exception as error:
            outcomes.put((None, error))

    try:
        threading.Thread(target=run, daemon=True).start()
    except RuntimeError:
        return call()
    while True:
        with contextlib.suppress(queue.Empty):  # in steps, since another thread may get the signal
            result, error = outcomes.get(timeout=STEP_SECONDS)
            break
    if error is None:
        return result  # type: ignore[no-any-return]
    try:
        raise error
    finally:
        del error  # or a cycle would keep what was half made
