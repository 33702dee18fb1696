"""Where Gloo gives a right answer, so does collshim. ranks/parity.py puts the questions to both."""

import functools
import json
import re
import tempfile
from importlib import metadata
from pathlib import Path

import jobs
import pytest

pytestmark = pytest.mark.usefixtures("adapter")

RANKS = 3
PARTS = ["ProcessGroup", "Backend", "Options", "Work", "functions", "situations", "worlds"]
WAYS = {
    "gloo": 'python "$ranks/parity.py" gloo',
    "named": 'python "$ranks/parity.py" collshim',
    "run": 'collshim run python "$ranks/parity.py" gloo',
}

# What differs, and why. Each pattern matches the names of probes, with the way in brackets.
KNOWN = {
    "The backend keeps its own name, and torch calls the type of any plug-in 'custom'.": (
        r"Backend.(name|_get_backend_name) |Options.backend |ProcessGroup.name "
        r"|(_get_backend_name|get_backend(_config)?|_get_pg_config|a_local_shard) \[named\]"
    ),
    "The backend is not of Gloo's class, and has none of its devices or worker threads.": (
        r"class_of_the_backend|Backend.create_(default_)?device|Options._(devices|threads)"
    ),
    "A group can shrink, which Gloo's cannot.": r"supports_shrinking",
    "abort() and shutdown() end the group. Gloo's do nothing.": r"call_after_(abort|shutdown)",
    "Ranks that give a collective different types get an error.": r"another_type_broadcast",
    "A sparse all_reduce returns when it is done.": r"sparse_call_returns_at_once",
    "A pending call's result is its outputs, as with NCCL.": r"Work.result of pending",
    "A synchronous call has no Work, as with NCCL.": r"work_of_a_synchronous_call",
    "A Work describes the call that was made. Gloo's describes those that it is built from.": (
        r"_get_op_type of (all_reduce_coalesced|all_gather_single|all_to_all_single)"
        r"|(result|get_future) of (all_gather_single|allgather_coalesced)"
        r"|(_get_op_type|is_completed|wait|boxed|unbox) of reduce_scatter"
    ),
}

# Any other error on Gloo is a fault in the probe, which would then compare nothing.
REFUSAL = re.compile(
    r"(?i)not (support|implement)|doesn't support|only ProcessGroupp?NCCL|may only be called"
    r"|NVIDIA driver|cuda"
)
newest_torch = pytest.mark.skipif(
    tuple(map(int, metadata.version("torch").split(".")[:2])) < (2, 16),
    reason="the probes follow torch 2.16. An older one has members that are gone, and lacks others",
)


@functools.cache
def walk(way):
    """The job, and for each probe the ranks' outcomes. One job runs them all."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            job = jobs.run(f"by-hand -n {RANKS} {WAYS[way]} {folder}", timeout=400)
        except pytest.fail.Exception as failure:  # or every test would wait for it again
            job = jobs.Job(-1, str(failure))
        found = {}
        for record in sorted(Path(folder).glob("rank-*")):
            for name, outcome in map(json.loads, record.read_text().splitlines()):
                found.setdefault(name, []).append(outcome)
    return job, found


def outcomes(way):
    job, found = walk(way)
    job.succeeded()
    return found


def differences(way):
    gloo, ours = outcomes("gloo"), outcomes(way)
    return {
        f"{name} [{way}]": f"on rank {rank} Gloo {expected}, and collshim {ours[name][rank]}"
        for name in gloo
        for rank, expected in enumerate(gloo[name])
        if "gives" in expected and expected != ours[name][rank]
    }


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("way", ["named", "run"])
def test_gives_what_gloo_gives(way, part):
    assert any(name.startswith(part) for name in outcomes(way))
    unknown = [
        f"{name}: {difference}"
        for name, difference in differences(way).items()
        if name.startswith(part) and not re.search("|".join(KNOWN.values()), name)
    ]
    assert not unknown, "\n".join(unknown)


def test_collshim_serves_the_run():
    assert outcomes("run")["Backend.name"] == [{"gives": "collshim"}] * RANKS
    assert outcomes("gloo")["Backend.name"] == [{"gives": "gloo"}] * RANKS


@newest_torch
def test_every_member_has_a_probe():
    unprobed = [name for name, found in outcomes("gloo").items() if "unprobed" in found[0]]
    assert not unprobed, f"this torch has more than is probed. Add to ranks/parity_*.py: {unprobed}"


@newest_torch
def test_gloo_answers_or_refuses_each_probe():
    errors = {
        name: outcome["raises"]
        for name, found in outcomes("gloo").items()
        for outcome in found
        if "raises" in outcome
    }
    assert not {name: error for name, error in errors.items() if not REFUSAL.search(error)}


@newest_torch
@pytest.mark.parametrize("reason", KNOWN)
def test_known_difference_is_still_one(reason):
    assert any(re.search(KNOWN[reason], name) for name in differences("named"))


@newest_torch
@pytest.mark.parametrize("check", jobs.checks_in("parity_splits.py"))
@pytest.mark.parametrize("backend", ["shm", "shm+mpi", "gloo"])
def test_split_and_merge(backend, check):
    jobs.assert_check_passed("parity_splits.py", check, backend, ranks=RANKS)
