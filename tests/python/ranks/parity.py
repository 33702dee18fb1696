"""Walks torch.distributed's surface on the backend that is named, and writes down every outcome.

It never imports collshim, and expects nothing: test_parity.py compares the outcomes with Gloo's.
usage: parity.py BACKEND FOLDER [PART...]
"""

import functools
import inspect
import json
import sys
import warnings
from pathlib import Path

import parity_functions
import parity_groups
import parity_situations
import parity_work
import torch.distributed as dist
from parity_probes import CPU, PATIENCE, c10d, fresh_group, meet, outcome_of

C = c10d.torch._C._distributed_c10d


def members(*classes):
    """Without what pybind11 adds, the nested classes and the values of their enums."""
    found = {name: getattr(kind, name) for kind in classes for name in dir(kind)}
    return [
        name
        for name, member in sorted(found.items())
        if not (name.startswith(("__", "_pybind11")) or name.isupper() or inspect.isclass(member))
    ]


def walk(part, names, probes, run):
    for name in names:
        found = {"unprobed": True} if name not in probes else run(name, probes[name])
        yield f"{part}.{name}", found


def on_member_of(find):
    def run(name, probe):
        with fresh_group() as group:
            return outcome_of(lambda: probe(getattr(find(group), name), find(group)))

    return run


def walk_process_group():
    run = on_member_of(lambda group: group)
    return walk("ProcessGroup", members(dist.ProcessGroup), parity_groups.PROBES, run)


def walk_backend():
    run = on_member_of(lambda group: group._get_backend(CPU))
    return walk("Backend", members(C.Backend, dist.ProcessGroupGloo), parity_groups.PROBES, run)


def walk_options():
    run = on_member_of(lambda group: group._get_backend(CPU).options)
    return walk("Options", members(dist.ProcessGroupGloo._Options), parity_groups.OPTIONS, run)


def walk_work():
    for kind, make in parity_work.KINDS.items():
        with fresh_group() as group, make(group) as work:

            def run(name, probe, work=work):
                return outcome_of(lambda: probe(getattr(work, name), work))

            probes = parity_work.PENDING if kind.startswith("pending") else parity_work.PROBES
            for name, found in walk("Work", members(dist.Work), probes, run):
                yield f"{name} of {kind}", found


def walk_functions():
    def run(name, probe):
        with fresh_group() as group:
            function = getattr(dist, name, None) or getattr(c10d, name)
            return outcome_of(functools.partial(probe, function, group))

    public = {name for name in members(dist) if name[0] != "_" and callable(getattr(dist, name))}
    private = {name for name in parity_functions.PROBES if hasattr(c10d, name)}
    names = sorted((public | private) - set(parity_functions.WITHOUT_A_BACKEND))
    return walk("functions", names, parity_functions.PROBES, run)


def walk_situations():
    for name, probe in parity_situations.PROBES.items():
        with fresh_group() as group:
            yield f"situations.{name}", outcome_of(functools.partial(probe, group))


def start_world(*arguments, store, **options):
    dist.init_process_group(*arguments, store=store, rank=rank, world_size=size, **options)
    meet(store)


def walk_worlds():
    backend = dist.get_backend()
    dist.destroy_process_group()
    for name, probe in parity_situations.WORLDS.items():
        store = dist.FileStore(str(folder / f"store-{name}"), size)
        start = functools.partial(start_world, store=store)
        yield f"worlds.{name}", outcome_of(functools.partial(probe, start, backend))
        if dist.is_initialized():
            dist.destroy_process_group()


WALKS = {
    "ProcessGroup": walk_process_group,
    "Backend": walk_backend,
    "Options": walk_options,
    "Work": walk_work,
    "functions": walk_functions,
    "situations": walk_situations,
    "worlds": walk_worlds,
}

warnings.simplefilter("ignore")
folder = Path(sys.argv[2])
dist.init_process_group(sys.argv[1], timeout=4 * PATIENCE)
rank, size = dist.get_rank(), dist.get_world_size()
with (folder / f"rank-{rank}.jsonl").open("w", buffering=1) as record:
    for part in sys.argv[3:] or WALKS:
        for entry in WALKS[part]():
            record.write(json.dumps(entry) + "\n")
