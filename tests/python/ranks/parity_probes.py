"""What the probes of parity.py have in common. A probe returns what it saw, and asserts nothing."""

import contextlib
import faulthandler
import itertools
import re
from datetime import timedelta

import torch
import torch.distributed as dist

c10d = dist.distributed_c10d
CPU = torch.device("cpu")
PATIENCE = timedelta(seconds=30)
MOMENT = timedelta(seconds=0.3)
serial = itertools.count()
meetings = itertools.count()


class Probes(dict):
    def of(self, *names):
        """A decorator, for the probe of some members or functions."""
        return lambda probe: self.update(dict.fromkeys(names, probe)) or probe

    def add(self, probe):
        return self.of(probe.__name__)(probe)


def read(value, _):
    return value


def call(*arguments):
    return lambda method, _: method(*arguments)


def plain(value):
    if isinstance(value, torch.Tensor):
        return f"{value.dtype} {value.to_dense().tolist()}"
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value if isinstance(value, bool | int | float | str | None) else str(value)


def outcome_of(probe):
    faulthandler.dump_traceback_later(3 * PATIENCE.total_seconds(), exit=True)
    try:
        return {"gives": plain(probe())}
    except Exception as error:
        return {"raises": f"{type(error).__name__}: {error}"[:300]}


def ending_of(action):
    """For an action that ought to fail. Programs tell a timeout by these words."""
    try:
        action()
    except RuntimeError as error:
        return "times out" if re.search("(?i)timed out|timeout", str(error)) else "fails"
    return "returns"


def meet(store):
    """A barrier that needs no group. On Gloo, a rank that fails or leaves a new group at once can
    break its making on a slower rank."""
    name = f"meeting-{next(meetings)}"
    c10d._store_based_barrier(dist.get_rank(), store, name, dist.get_world_size(), PATIENCE)


@contextlib.contextmanager
def fresh_group():
    """Since a probe may spoil its group."""
    group = dist.new_group(timeout=PATIENCE)
    if dist.get_backend() == "gloo":
        meet(c10d._get_default_store())
    yield group
    dist.barrier()
    for made in list(c10d._world.pg_map)[1:]:
        dist.destroy_process_group(made)


def fresh_store():
    return dist.PrefixStore(f"probe-{next(serial)}", c10d._get_default_store())


@contextlib.contextmanager
def rank_0_first():
    """The other ranks enter the block when rank 0 has left it."""
    first = dist.get_rank() == 0
    if not first:
        dist.barrier()
    try:
        yield first
    finally:
        if first:
            dist.barrier()


def mine(count=2, dtype=torch.float32):
    return (torch.arange(count) + 10 * dist.get_rank() + 1).to(dtype)


def blank(count=2, dtype=torch.float32):
    return torch.zeros(count, dtype=dtype)


def shares():
    return list(mine(2 * dist.get_world_size()).split(2))


def blanks():
    return [blank() for _ in range(dist.get_world_size())]


def neighbours():
    rank, size = dist.get_rank(), dist.get_world_size()
    return (rank - 1) % size, (rank + 1) % size


def in_use(group):
    """Who is in a ProcessGroup or a Backend, and in which order, as a collective finds it."""
    if group is None or group == dist.GroupMember.NON_GROUP_MEMBER:
        return group
    gathered = [blank(1, torch.int64) for _ in range(group.size())]
    group.allgather([gathered], [torch.tensor([dist.get_rank()])]).wait()
    return group.rank(), torch.cat(gathered).tolist()


def settings_of(group):
    options = (group._get_backend(CPU) if isinstance(group, dist.ProcessGroup) else group).options
    return options._timeout, options.global_ranks_in_group
