"""The handle of a call."""

from ctypes import byref, c_bool, c_void_p

from . import _abi
from ._buffers import Operands
from ._library import check, library


class Request:
    """A call that may still be running. Dropping the request leaves the call running."""

    def __init__(self, operands: Operands, message: _abi.MessageInfo | None) -> None:
        self._handle = c_void_p()  # stays null if the call blocks
        self._operands: Operands | None = operands
        self._message = message
        self._destroy = library().collshim_request_destroy  # globals are gone at exit

    def __del__(self) -> None:
        self._destroy(self._handle)

    def wait(self, timeout: float | None = None) -> None:
        """Blocks until the call completes. Running out of `timeout` seconds fails the group."""
        status = self._handle and library().collshim_request_wait(self._handle, seconds(timeout))
        if status:
            self._poll()
            check(status)
        self._operands = None

    def test(self) -> bool:
        """Whether the call has completed; raises its error if it failed.

        It does not wait for the call. On finding that a peer is gone, it may take a few seconds
        to ask the other ranks what happened.
        """
        done, status = self._poll()
        check(status)
        return done

    @property
    def source(self) -> int:
        """The rank that a completed recv() got its message from."""
        return int(self._received().source)

    @property
    def count(self) -> int:
        """The number of elements that a completed recv() got."""
        return int(self._received().count)

    def _received(self) -> _abi.MessageInfo:
        if self._message is None or not self.test():
            raise ValueError("only a completed recv() has a source and a count")
        return self._message

    def _poll(self) -> tuple[bool, int]:
        done, status = c_bool(not self._handle), 0
        if self._handle:
            status = library().collshim_request_test(self._handle, byref(done))
        if done:
            self._operands = None
        return done.value, status


def seconds(timeout: float | None) -> float:
    """The library reads zero as "not given"."""
    if timeout is not None and not timeout > 0:
        raise ValueError(f"a timeout must be above zero, not {timeout}")
    return timeout or 0.0
