"""Groups and their operations."""

import os
import sys
from collections.abc import Sequence
from ctypes import byref, c_int, c_void_p
from types import TracebackType
from typing import TYPE_CHECKING, Any

from . import _abi
from ._abi import checked_int
from ._buffers import Buffer, Operands, create_shared
from ._handle import Handle
from ._library import check, library, value_of
from ._queries import GroupInfo, query_group
from ._request import Request, seconds

if TYPE_CHECKING:
    from mpi4py import MPI


def init(
    *,
    backend: str = "auto",
    rank: int | None = None,
    size: int | None = None,
    timeout: float | None = None,
    warn_after: float | None = None,
    trace_dir: str | os.PathLike[str] | None = None,
    comm: "MPI.Intracomm | None" = None,
    threads: int | None = None,
) -> "Group":
    """Makes the group of all the job's ranks, or of the ranks of mpi4py's `comm`.

    Every rank calls it. What is not given comes from the launcher and the COLLSHIM_ settings,
    and "auto" too leaves the backend to COLLSHIM_BACKEND. `threads` is the most that a large call
    may use, the caller's included.
    """
    if (rank is None) != (size is None) or (size is not None and size < 1):
        raise ValueError("give both a rank and a size above zero, or neither")
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be 1 or more, not {threads}")
    config = _abi.Config(
        backend=value_of("backend", backend),
        rank=checked_int(rank or 0, "rank"),
        size=checked_int(size or 0, "size"),
        timeout=seconds(timeout),
        warn_after=seconds(warn_after),
        trace_dir=None if trace_dir is None else os.fsencode(trace_dir),
        threads=checked_int(threads or 0, "threads"),
    )
    created = c_void_p()
    if comm is None:
        check(library().collshim_init(byref(config), byref(created)))
    else:
        check(library().collshim_init_from_mpi_comm(byref(config), comm.handle, byref(created)))
    return Group(created)


class Group:
    """Ranks that make the same collective calls in the same order. See init() and create().

    Buffers may have any shape and strides; only their types and numbers of elements must match.
    A call blocks unless `async_op` is set, in which case its buffers must be left alone until its
    Request completes. `factor` is read for op="premul_sum" alone.
    """

    def __init__(self, handle: c_void_p) -> None:
        assert handle.value is not None
        self._handle = Handle(handle.value)
        self.rank: int = library().collshim_group_rank(handle)
        self.size: int = library().collshim_group_size(handle)

    def __enter__(self) -> "Group":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        """Destroys the group. After an exception it does not wait for pending calls."""
        if isinstance(error, Exception | KeyboardInterrupt) and self._handle.address is not None:
            self.abort(repr(error))
            self._handle.destroy()
        else:
            self.destroy()

    def create(self, ranks: Sequence[int], *, timeout: float | None = None) -> "Group":
        """A subgroup in which ranks[i] is rank i. Only its members call this.

        `timeout` bounds this call and the subgroup's waits. The default is this group's.
        """
        return self._form("group_create", ranks, timeout)

    def shrink(self, *, timeout: float | None = None, allow_minority: bool = False) -> "Survivors":
        """After a failure, the ranks that call this agree on who is left and get a group of those.

        A rank that is alive is waited for until `timeout`, by default twice this group's. The error
        has the status "left_out" if the others have gone on without this rank, or if it cannot
        reach a majority. This group stays failed, and must still be destroyed.
        """
        info, created = _abi.ShrinkInfo(), c_void_p()
        self._call("group_shrink", seconds(timeout), allow_minority, byref(info), byref(created))
        self._handle.dismiss_errors()
        return Survivors(created, info)

    def salvage(self, ranks: Sequence[int], *, timeout: float | None = None) -> "Group":
        """As create(), whether or not this group has failed, for ranks that know who is left."""
        return self._form("group_salvage", ranks, timeout)

    def _form(self, call: str, ranks: Sequence[int], timeout: float | None) -> "Group":
        members = (c_int * len(ranks))(*(checked_int(rank, "rank") for rank in ranks))
        created = c_void_p()
        self._call(call, members, len(ranks), seconds(timeout), byref(created))
        return Group(created)

    def destroy(self) -> None:
        """Finishes pending collectives and sends, and cancels unmatched receives.

        While an exception is being handled, they get a few seconds, and the group is then aborted.
        """
        error = sys.exc_info()[1]
        try:
            if isinstance(error, Exception | KeyboardInterrupt) and self._handle.is_stuck():
                self.abort(repr(error))
        finally:
            status = self._handle.destroy()
        check(status)

    def abort(self, reason: str | None = None) -> None:
        """Fails the group on every rank, which releases the threads that wait in it."""
        self._handle.abort(reason)

    def make_eager(self) -> None:
        """A collective after which a rank that only sends in a small call need not wait.

        A mismatch can then show up to 64 calls late, or when the group is destroyed.
        """
        self._call("group_make_eager")

    def set_timeout(self, timeout: float) -> None:
        self._call("group_set_timeout", seconds(timeout))

    def write_trace(self, folder: str | os.PathLike[str] | None = None) -> None:
        """Writes this rank's flight record, by default into COLLSHIM_TRACE_DIR."""
        self._call("group_write_trace", None if folder is None else os.fsencode(folder))

    def info(self) -> GroupInfo:
        with self._handle.use() as handle:
            return query_group(handle)

    def shared_buffer(self, nbytes: int) -> memoryview:
        """A collective that gives each rank zeroed memory, which its node's ranks read directly."""
        with self._handle.use() as handle:
            return create_shared(handle, nbytes)

    def to_mpi_comm(self) -> "MPI.Intracomm":
        """A collective that makes an mpi4py communicator of these ranks. The caller frees it."""
        from mpi4py import MPI

        created = c_void_p()
        self._call("group_to_mpi_comm", byref(created))
        return MPI.Intracomm(MPI.Comm.fromhandle(created.value or 0))

    def all_reduce(
        self,
        send: Buffer,
        recv: Buffer | None = None,
        *,
        op: str = "sum",
        factor: float = 1,
        async_op: bool = False,
    ) -> Request:
        """In place if there is no `recv`."""
        use = Operands(self.size)
        buffers = use.input(send), use.output(send if recv is None else recv)
        how = use.dtype, value_of("redop", op), factor
        return self._start("all_reduce_coalesced", use, async_op, *buffers, 1, *how)

    def reduce(
        self,
        send: Buffer,
        recv: Buffer | None = None,
        *,
        root: int,
        op: str = "sum",
        factor: float = 1,
        async_op: bool = False,
    ) -> Request:
        """`recv` is used on `root` alone. In place if there is none."""
        use = Operands(self.size)
        sent = use.input(send)
        result = use.output(send if recv is None else recv) if self.rank == root else sent
        how = use.dtype, value_of("redop", op), factor, checked_int(root, "root")
        return self._start("reduce_coalesced", use, async_op, sent, result, 1, *how)

    def broadcast(self, buffer: Buffer, *, root: int, async_op: bool = False) -> Request:
        use = Operands(self.size)
        data = use.input(buffer) if self.rank == root else use.output(buffer)
        how = use.dtype, checked_int(root, "root")
        return self._start("broadcast_coalesced", use, async_op, data, 1, *how)

    def all_gather(
        self, send: Buffer, recv_list: Sequence[Buffer], *, async_op: bool = False
    ) -> Request:
        """The ranks' counts may differ."""
        use = Operands(self.size)
        buffers = use.input(send), use.output_list(recv_list)
        return self._start("all_gather", use, async_op, *buffers, use.dtype)

    def all_gather_into_tensor(
        self, send: Buffer, recv: Buffer, *, async_op: bool = False
    ) -> Request:
        """`recv` gets every rank's `send`, in rank order."""
        use = Operands(self.size)
        buffers = use.input(send), use.output(recv)
        return self._start(
            "all_gather_into_tensor_coalesced", use, async_op, *buffers, 1, use.dtype
        )

    def gather(
        self,
        send: Buffer,
        recv_list: Sequence[Buffer] | None = None,
        *,
        root: int,
        async_op: bool = False,
    ) -> Request:
        """`recv_list` is used on `root` alone."""
        use = Operands(self.size)
        buffers = use.input(send), use.output_list(recv_list) if self.rank == root else None
        return self._start("gather", use, async_op, *buffers, use.dtype, checked_int(root, "root"))

    def scatter(
        self, send_list: Sequence[Buffer] | None, recv: Buffer, *, root: int, async_op: bool = False
    ) -> Request:
        """`send_list` is used on `root` alone."""
        use = Operands(self.size)
        buffers = use.input_list(send_list) if self.rank == root else None, use.output(recv)
        return self._start("scatter", use, async_op, *buffers, use.dtype, checked_int(root, "root"))

    def reduce_scatter(
        self,
        send_list: Sequence[Buffer],
        recv: Buffer,
        *,
        op: str = "sum",
        factor: float = 1,
        async_op: bool = False,
    ) -> Request:
        """The entries' counts may differ."""
        use = Operands(self.size)
        buffers = use.input_list(send_list), use.output(recv)
        how = use.dtype, value_of("redop", op), factor
        return self._start("reduce_scatter", use, async_op, *buffers, *how)

    def reduce_scatter_tensor(
        self,
        send: Buffer,
        recv: Buffer,
        *,
        op: str = "sum",
        factor: float = 1,
        async_op: bool = False,
    ) -> Request:
        """`send` has an equal part for each rank, and `recv` gets this rank's, reduced."""
        use = Operands(self.size)
        buffers = use.input(send), use.output(recv)
        how = use.dtype, value_of("redop", op), factor
        return self._start("reduce_scatter_tensor_coalesced", use, async_op, *buffers, 1, *how)

    def all_to_all(
        self, send_list: Sequence[Buffer], recv_list: Sequence[Buffer], *, async_op: bool = False
    ) -> Request:
        use = Operands(self.size)
        buffers = use.input_list(send_list), use.output_list(recv_list)
        return self._start("all_to_all", use, async_op, *buffers, use.dtype)

    def all_to_all_single(
        self,
        send: Buffer,
        recv: Buffer,
        *,
        send_counts: Sequence[int] | None = None,
        recv_counts: Sequence[int] | None = None,
        async_op: bool = False,
    ) -> Request:
        """The counts are elements for each rank. Without them a buffer is split evenly."""
        use = Operands(self.size)
        sides = use.input(send), use.counts(send_counts), use.output(recv), use.counts(recv_counts)
        return self._start("all_to_all_single_strided", use, async_op, *sides, use.dtype)

    def barrier(self, *, async_op: bool = False) -> Request:
        return self._start("barrier", Operands(self.size), async_op)

    def monitored_barrier(self, timeout: float) -> None:
        """A barrier with its own timeout, whose error names the absent ranks."""
        self._call("monitored_barrier", seconds(timeout))

    def send(
        self, buffer: Buffer, destination: int, *, tag: int = 0, async_op: bool = False
    ) -> Request:
        use = Operands(self.size)
        data = use.input(buffer)
        address = checked_int(destination, "destination"), checked_int(tag, "tag")
        return self._start("send_strided", use, async_op, data, use.dtype, *address)

    def recv(
        self, buffer: Buffer, source: int | None = None, *, tag: int = 0, async_op: bool = False
    ) -> Request:
        """From any rank if there is no `source`. The message may be shorter than the buffer."""
        use = Operands(self.size)
        data = use.output(buffer)
        sender = _abi.ANY_SOURCE if source is None else checked_int(source, "source")
        message = _abi.MessageInfo()
        how = use.dtype, sender, checked_int(tag, "tag"), byref(message)
        if async_op:
            return self._start("recv_strided", use, async_op, data, *how, message=message)
        # It waits outside the group, so that destroy() on another thread can cancel it.
        request = Request(use, message)
        try:
            self._call("recv_strided", data, *how, byref(request._handle))
            request.wait()
        except (KeyboardInterrupt, SystemExit):
            self._handle.keep(request)
            raise
        return request

    def _call(self, function: str, *arguments: Any) -> None:
        with self._handle.use() as handle:
            check(getattr(library(), f"collshim_{function}")(handle, *arguments))

    def _start(
        self,
        function: str,
        operands: Operands,
        async_op: bool,
        *arguments: Any,
        message: _abi.MessageInfo | None = None,
    ) -> Request:
        request = Request(operands, message)
        try:
            self._call(function, *arguments, byref(request._handle) if async_op else None)
        finally:
            if request._handle:  # also after Ctrl-C
                self._handle.keep(request)
        if not async_op:
            request.wait()
        return request


class Survivors(Group):
    """The group that shrink() returns.

    `lost` lists ranks of the old group. Its first `completed_on_all` collectives succeeded on every
    survivor, and its first `completed_here` on this one.
    """

    def __init__(self, handle: c_void_p, info: _abi.ShrinkInfo) -> None:
        super().__init__(handle)
        self.lost: list[int] = info.lost[: info.lost_count]
        self.completed_on_all: int = info.completed_on_all
        self.completed_here: int = info.completed_here

    def __repr__(self) -> str:
        return f"<Survivors: rank {self.rank} of {self.size}, lost {self.lost}>"
