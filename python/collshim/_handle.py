"""Owns a collshim_group, and the buffers of its pending calls."""

import atexit
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_bool

from ._exit import uncaught_error
from ._library import Error, check, library, value_of
from ._request import Request

PATIENCE_SECONDS = 5.0

live: "set[Handle]" = set()


class Handle:
    def __init__(self, address: int) -> None:
        self.address: int | None = address
        self.pid = os.getpid()
        self.users: list[int] = []  # threads
        self.destroy_after: int | None = None  # the call of this thread
        self.closing = False
        self.changed = threading.Condition()
        self.pending: list[Request] = []
        self.prune_at = 1
        live.add(self)

    @contextmanager
    def use(self, *, to_abort: bool = False) -> Iterator[int]:
        """Keeps destroy() on another thread from freeing the group."""
        me = threading.get_ident()
        with self.changed:
            if self.address is None or (self.closing and not to_abort):
                raise Error("the group has been destroyed", "argument")
            address = self.address
            self.users.append(me)
        try:
            yield address
        finally:
            with self.changed:
                self.users.remove(me)
                self.changed.notify_all()
            if self.destroy_after == me:
                self.destroy()

    def keep(self, request: Request) -> None:
        """Holds a request, and so its buffers, until some time after it completes."""
        with self.changed:
            try:
                if len(self.pending) >= self.prune_at:
                    self.prune()
            finally:
                self.pending.append(request)

    def prune(self) -> None:
        """Lets go of completed requests. Raises the error of one that nobody has waited for."""
        self.pending = [kept for kept in self.pending if is_running(kept)]
        self.prune_at = 2 * len(self.pending) + 1

    def dismiss_errors(self) -> None:
        """Lets go of completed requests, whose failure the program has dealt with."""
        with self.changed:
            self.pending = [kept for kept in self.pending if not kept._poll()[0]]

    def is_stuck(self) -> bool:
        """Waits a while for the calls that destroy() would. A peer may be in another group."""
        if self.pid != os.getpid():
            return False
        deadline = time.monotonic() + PATIENCE_SECONDS
        done = c_bool(True)
        for request in list(self.pending):
            if done and request._operands is not None and request._message is None:
                seconds = max(deadline - time.monotonic(), 1e-3)
                check(library().collshim_request_wait_for(request._handle, seconds, byref(done)))
        return not done

    def abort(self, reason: str | None) -> None:
        with self.use(to_abort=True) as address:
            text = None if reason is None else reason.encode(errors="replace")
            check(library().collshim_group_abort(address, text))

    def destroy(self) -> int:
        me = threading.get_ident()
        with self.changed:
            self.closing = True
            if me in self.users:  # a signal handler, which runs on top of a call
                self.destroy_after = me
                return 0
            self.changed.wait_for(lambda: not self.users)
            address, self.address = self.address, None
        try:
            status: int = library().collshim_group_destroy(address)
        finally:
            if address is not None:
                self.pending.clear()
                live.discard(self)
        return status


def is_running(request: Request) -> bool:
    if request._operands is None:
        return False
    done, status = request._poll()
    if status != value_of("status", "cancelled"):
        check(status)
    return not done


@atexit.register
def settle_at_exit() -> None:
    """Pending calls must end before the interpreter frees their buffers."""
    error = uncaught_error()
    with ExitStack() as each:  # which goes on after Ctrl-C
        for handle in [handle for handle in live if handle.pid == os.getpid()]:
            each.callback(settle, handle, error)


def settle(handle: Handle, error: str | None) -> None:
    if error:
        handle.abort(error)
    try:
        handle.prune()
    except Error as cause:
        if not error:
            sys.stderr.write(f"collshim: a call that nothing waited for has failed: {cause}\n")
    if handle.pending:
        handle.destroy()
