"""What a preloaded MPI program is told when its ranks disagree, or one is late."""

import jobs
import pytest
from mpi_programs import RUN, build, run

WORDS = {
    "barrier": "MPI_Barrier()",
    "allreduce": "MPI_Allreduce(float64, 3, sum)",
    "of_longs": "MPI_Allreduce(int64, 3, sum)",
    "of_none": "MPI_Allreduce(float64, 0, sum)",
    "lor": "MPI_Allreduce(int64, 3, lor)",
    "max": "MPI_Allreduce(int64, 3, max)",
    "minloc": "MPI_Allreduce(8 bytes, minloc)",
    "bcast0": "MPI_Bcast(32 bytes, root 0)",
    "bcast1": "MPI_Bcast(32 bytes, root 1)",
    "large": "MPI_Bcast(1048576 bytes, root 0)",
    "reduce0": "MPI_Reduce(float64, 3, max, root 0)",
    "gatherv0": "MPI_Gatherv(root 0)",
    "scan": "MPI_Scan(float64, 3, sum)",
    "nothing": "MPI_Finalize()",
}


def everywhere(**variables):
    return {"OMPI_MCA_mca_base_env_list": ";".join(f"{k}={v}" for k, v in variables.items())}


@pytest.mark.parametrize("hosts", [1, 2])
@pytest.mark.parametrize(
    ("first", "others"),
    [
        ("barrier", "allreduce"),
        ("of_longs", "allreduce"),
        ("of_none", "allreduce"),
        ("minloc", "allreduce"),
        ("lor", "max"),
        ("nothing", "allreduce"),
        ("bcast0", "allreduce"),  # rank 0 goes on
        ("bcast1", "allreduce"),  # it waits, but not in a barrier
        ("bcast0", "bcast1"),  # on two ranks nobody waits
        ("reduce0", "bcast0"),  # everybody waits
        ("bcast0", "large"),
        ("gatherv0", "scan"),
    ],
)
def test_both_calls_are_named(first, others, hosts):
    ranks = 2 if others == "bcast1" else 3
    job = run("mismatch.c", f"bcast1,{first} bcast1,{others}", ranks=ranks, hosts=hosts).failed()
    rest = "rank 1" if ranks == 2 else "ranks 1-2"
    job.says(f"rank 0 called {WORDS[first]}", f"{rest} called {WORDS[others]}")


@pytest.mark.parametrize("mpi", ["openmpi4", "mpich4", "mpich"])
def test_errors_go_through_the_handler(mpi):
    job = run("mismatch.c", "barrier,barrier allreduce,gatherv0", mpi=mpi, RETURN=1).succeeded()
    told = job.lines(" got from ")
    assert len(told) == 4, job.output
    assert all("rank 0 called MPI_Barrier()" in line for line in told)
    assert all("collective #1 differs" in line for line in told)
    assert len(job.lines("collshim: ")) == 2


def test_between_nodes_every_rank_is_told():
    job = run("mismatch.c", "reduce0 bcast0", ranks=3, hosts=2, **everywhere(RETURN=1))
    assert len(job.lines("collshim: MPI_")) == 3, job.output  # at the latest in MPI_Finalize


def test_a_well_used_communicator_is_checked():
    run("mismatch.c", "barrier allreduce", COPY="used").failed().says(
        "rank 0 called MPI_Barrier()", "subgroup of world ranks 0-1"
    )
    run("mismatch.c", "nothing allreduce", COPY="used").failed().says("rank 0 has left")


@pytest.mark.parametrize("end", ["", ",free"])
def test_a_communicators_last_calls_are_compared_between_nodes(end):
    def last_calls(calls):
        return run("mismatch.c", calls, hosts=2, **everywhere(COPY="used"))

    last_calls(f"bcast0{end} bcast1{end}").failed().says(
        "MPI_Finalize: the last collectives on a communicator other than MPI_COMM_WORLD differ"
    )
    last_calls(f"bcast0,bcast1{end}").succeeded()


def test_a_barrier_has_a_communicators_last_calls_named_once():
    variables = everywhere(COPY="used", RETURN=1)
    job = run("mismatch.c", "bcast0,barrier bcast1,barrier", hosts=2, **variables).succeeded()
    job.says(f"rank 0 called {WORDS['bcast0']}", f"rank 1 called {WORDS['bcast1']}")
    assert len(job.lines("collshim: MPI_")) == 2, job.output


def test_a_new_communicator_is_checked_on_request():
    job = run("mismatch.c", "bcast1 allreduce", COPY="new", COLLSHIM_CHECK="all").failed()
    job.says(f"rank 0 called {WORDS['bcast1']}", f"rank 1 called {WORDS['allreduce']}")


def test_a_rank_that_is_not_preloaded():
    program = f"{build('mismatch.c')} barrier"
    job = jobs.run(jobs.mpirun_each([f"{RUN} {program}", program]), COLLSHIM_TIMEOUT=1)
    job.failed().says("not every rank of the MPI job runs under `collshim run --mpi`")


def test_a_rank_that_disagrees_with_itself():
    run("mismatch.c", "lopsided").failed().says("sends itself 4 bytes, but expects 8")


@pytest.mark.parametrize("hosts", [1, 2])
def test_a_long_wait_warns_and_goes_on(hosts):
    job = run("habits.c", "late_rank", hosts=hosts, **everywhere(COLLSHIM_WARN_AFTER=0.3))
    warnings = job.succeeded().lines("is still waiting after 0.3 s: rank 1 did not")
    assert len(warnings) == 2, job.output
    job.says(
        "rank 0 called MPI_Allreduce(int32, 1, sum)", "rank 0 called MPI_Bcast(4 bytes, root 1)"
    )
    job.says("rank 1 kept the others waiting")


def test_a_deadline_can_be_set():
    run("habits.c", "late_rank", COLLSHIM_TIMEOUT=0.5).failed().says("Timed out waiting 500ms")
    run("habits.c", "late_to_the_end", COLLSHIM_TIMEOUT=0.5).succeeded()


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("COLLSHIM_SERVE=some", "A=1", 'COLLSHIM_SERVE is "some", but must be node|all|none'),
        ("COLLSHIM_SERVE=all", "A=1", "COLLSHIM_SERVE must be the same on all ranks"),
        ("A=1", "COLLSHIM_REPORT=maybe", 'COLLSHIM_REPORT is "maybe"'),
        ("A=1", "COLLSHIM_TIMEOUT=soon", 'COLLSHIM_TIMEOUT is "soon"'),
        ("COLLSHIM_BACKEND=mock", "COLLSHIM_BACKEND=mock", "made-up results"),
    ],
)
def test_a_bad_setting_ends_the_job(first, second, message):
    ranks = [f"env {own} {RUN} {build('mismatch.c')} barrier" for own in (first, second)]
    jobs.run(jobs.mpirun_each(ranks), timeout=60).failed().says(message)
