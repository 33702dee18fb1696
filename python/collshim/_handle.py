"""Owns a collshim_group, and the buffers of its pending calls."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ._exit import uncaught_error
from ._library import Error, check, library
from ._request import Request

live: "set[Handle]" = set()


class Handle:
    def __init__(self, address: int) -> None:
        self.address: int | None = address
        self.pid = os.getpid()
        self.users = 0
        self.changed = threading.Condition()
        self.pending: list[Request] = []
        self.prune_at = 1
        live.add(self)

    @contextmanager
    def use(self) -> Iterator[int]:
        """Keeps destroy() on another thread from freeing the group."""
        with self.changed:
            if self.address is None:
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
            self.pending.append(request)
            if len(self.pending) >= self.prune_at:
                self.pending = [kept for kept in self.pending if not kept._poll()[0]]
                self.prune_at = 2 * len(self.pending)

    def abort(self, reason: str | None) -> None:
        with self.use() as address:
            text = None if reason is None else reason.encode(errors="replace")
            check(library().collshim_group_abort(address, text))

    def destroy(self) -> int:
        with self.changed:
            address, self.address = self.address, None
            self.changed.wait_for(lambda: self.users == 0)
        status: int = library().collshim_group_destroy(address)
        if address is not None:
            self.pending.clear()
            live.discard(self)
        return status


@atexit.register
def settle_at_exit() -> None:
    """Pending calls must end before the interpreter frees their buffers."""
    error = uncaught_error()
    for handle in [handle for handle in live if handle.pid == os.getpid()]:
        if error:
            handle.abort(error)
        if not all(request._poll()[0] for request in handle.pending):
            handle.destroy()
