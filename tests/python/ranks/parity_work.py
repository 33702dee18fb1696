"""A probe for each member of Work, and each kind of Work to try them on."""

import contextlib

import torch
import torch.distributed as dist
from parity_probes import (
    MOMENT,
    Probes,
    blank,
    blanks,
    call,
    ending_of,
    mine,
    neighbours,
    rank_0_first,
    read,
    shares,
)

PROBES = Probes()
PROBES.of("is_completed", "is_success", "result", "synchronize", "block_current_stream")(call())
PROBES.of("source_rank", "_source_rank", "_get_op_type", "_get_sequence_number")(call())
PROBES.of("_get_duration")(call())
PROBES.of("timeout")(read)
PROBES.of("exception")(lambda exception, _: exception() is None)
PROBES.of("wait")(lambda _, work: work.is_completed())  # a second wait for a message hangs on Gloo
PROBES.of("boxed", "unbox")(lambda _, work: work.unbox(work.boxed()).is_completed())
PROBES.of("get_future_result")(lambda get_future, _: int(get_future().wait()) == 0)  # SUCCESS


@PROBES.of("get_future")
def value_of_future(get_future, _):
    future = get_future()
    return future.wait() if ending_of(future.wait) == "returns" else ending_of(future.wait)


PENDING = Probes(PROBES)
PENDING.of("get_future", "get_future_result")(lambda get_future, _: get_future().done())
PENDING.of("result")(lambda result, _: ending_of(result))

KINDS = Probes()


def finished(name, start):
    @KINDS.of(name)
    @contextlib.contextmanager
    def make(group):
        dist.barrier(group)  # so that its sequence number is not the first
        work = start(group=group, async_op=True)
        work.wait()
        yield work


def on_rank_0(value):
    return value if dist.get_rank() == 0 else None


finished("all_reduce", lambda **how: dist.all_reduce(mine(), **how))
finished("sparse all_reduce", lambda **how: dist.all_reduce(mine().to_sparse(), **how))
finished("all_reduce_coalesced", lambda group, **_: group.allreduce_coalesced([mine(), mine(1)]))
finished("broadcast", lambda **how: dist.broadcast(mine(), 1, **how))
finished("reduce", lambda **how: dist.reduce(blank(), 0, **how))
finished("all_gather", lambda **how: dist.all_gather(blanks(), mine(), **how))
finished("all_gather_single", lambda **how: dist.all_gather_into_tensor(blank(6), mine(), **how))
finished("gather", lambda **how: dist.gather(mine(), on_rank_0(blanks()), 0, **how))
finished("scatter", lambda **how: dist.scatter(blank(), on_rank_0(shares()), 0, **how))
finished("reduce_scatter", lambda **how: dist.reduce_scatter(blank(), shares(), **how))
finished("reduce_scatter_single", lambda **how: dist.reduce_scatter_tensor(blank(), mine(6), **how))
finished("all_to_all", lambda **how: dist.all_to_all(blanks(), shares(), **how))
finished("all_to_all_single", lambda **how: dist.all_to_all_single(blank(6), mine(6), **how))
finished("barrier", dist.barrier)
finished(
    "allgather_coalesced",
    lambda group, **_: group.allgather_coalesced(
        [[blank(), blank(1)] for _ in range(3)], [mine(), mine(1)]
    ),
)
finished(
    "all_gather_single_coalesced",
    lambda group, **_: group.allgather_into_tensor_coalesced([blank(6)], [mine()]),
)
finished(
    "reduce_scatter_single_coalesced",
    lambda group, **_: group.reduce_scatter_tensor_coalesced([blank()], [mine(6)]),
)


def message(name, chosen, any_source=False):
    @KINDS.of(name)
    @contextlib.contextmanager
    def make(group):
        before, after = neighbours()
        source = None if any_source else before
        works = dist.irecv(blank(), source, group), dist.isend(mine(), after, group)
        for work in works:
            work.wait()
        yield works[chosen]


message("recv", 0)
message("recv from any", 0, any_source=True)
message("send", 1)


def stand_in():
    """For the ranks that only hold rank 0 up."""
    future = torch.futures.Future()
    future.set_result([])
    return torch._C._distributed_c10d._create_work_from_future(future)


@KINDS.of("pending all_reduce")
@contextlib.contextmanager
def pending(group):
    with rank_0_first() as first:
        work = dist.all_reduce(mine(), group=group, async_op=True)
        yield work if first else stand_in()
    work.wait()


@KINDS.of("timed-out all_reduce")
@contextlib.contextmanager
def timed_out(group):
    options = dist.AllreduceOptions()
    options.timeout = MOMENT
    work = group.allreduce([mine()], options) if dist.get_rank() == 0 else stand_in()
    ending_of(work.wait)
    yield work
