"""Owns a collshim_group, and the buffers of its pending calls."""

import atexit
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ._exit import uncaught_error
from ._library import Error, check, library, value_of
from ._request import Request

live: "set[Handle]" = set()


class Handle:
    def __init__(self, address: int) -> None:
        self.address: int | None = address
        self.pid = os.getpid()
        self.users = 0
        self.closing = False
        self.changed = threading.Condition()
        self.pending: list[Request] = []
        self.prune_at = 1
        live.add(self)

    @contextmanager
    def use(self, *, to_abort: bool = False) -> Iterator[int]:
        """Keeps destroy() on another thread from freeing the group."""
        with self.changed:
            if self.address is None or (self.closing and not to_abort):
                raise Error("the group has been destroyed", "argument")
            address = self.address
            self.users += 1
        try:
            yield address
        finally:
            with self.changed:
                self.users -= 1
                self.changed.notify_all()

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

    def abort(self, reason: str | None) -> None:
        with self.use(to_abort=True) as address:
            text = None if reason is None else reason.encode(errors="replace")
            check(library().collshim_group_abort(address, text))

    def destroy(self) -> int:
        with self.changed:
            self.closing = True
            self.changed.wait_for(lambda: self.users == 0)
            address, self.address = self.address, None
        status: int = library().collshim_group_destroy(address)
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
    for handle in [handle for handle in live if handle.pid == os.getpid()]:
        if error:
            handle.abort(error)
        try:
            handle.prune()
        except Error as cause:
            if not error:
                sys.stderr.write(f"collshim: a call that nothing waited for has failed: {cause}\n")
        if handle.pending:
            handle.destroy()
