"""torch.distributed on collshim: its operations, its training tools and its failures."""

import jobs
import pytest

pytestmark = pytest.mark.usefixtures("adapter")


@pytest.mark.parametrize("check", jobs.checks_in("collectives.py"))
@pytest.mark.parametrize("backend", jobs.LAUNCHES)
def test_collectives(backend, check):
    jobs.assert_check_passed("collectives.py", check, backend, ranks=3)


def test_outputs_that_overlap_draw_one_warning_from_each_rank():
    job = jobs.run_checks("collectives.py", "shm", 3)
    assert len(job.lines("overlap each other")) == 3, job.output


@pytest.mark.parametrize("check", jobs.checks_in("operators.py"))
def test_operators(check):
    jobs.assert_check_passed("operators.py", check, "shm", ranks=3)


def test_lanes_run_on_torchs_threads():
    settings = {"OMP_NUM_THREADS": 2, "OMP_WAIT_POLICY": "passive", "COLLSHIM_THREADS": 2}
    job = jobs.run('mpirun -n 2 python "$ranks/lanes.py"', MKL_DYNAMIC="false", **settings)
    assert len(job.succeeded().lines("passed")) == 2 * len(jobs.checks_in("lanes.py"))


@pytest.mark.parametrize("check", jobs.checks_in("training.py"))
def test_training(check):
    jobs.assert_check_passed("training.py", check, "shm", ranks=2)


@pytest.mark.parametrize("check", jobs.checks_in("failures.py"))
@pytest.mark.parametrize("backend", ["shm", "mpi", "gloo"])
def test_failures(backend, check):
    jobs.assert_check_passed("failures.py", check, backend, ranks=3)


@pytest.mark.parametrize("backend", ["shm", "mpi", "gloo"])
def test_rank_that_raises_keeps_its_traceback(backend):
    launch = jobs.LAUNCHES[backend].format(ranks=2)
    job = jobs.run(f'{launch} python "$ranks/ending.py" raise', **jobs.STOCK_PYTHON).failed()
    job.says("in load_batch", "[rank1]: KeyError: 'no such sample'")
    assert "terminate called" not in job.output
    if backend == "gloo":  # mpirun may end rank 0 before it has spoken
        job.says("rank 1 aborted the group: uncaught KeyError: 'no such sample'")


@pytest.mark.parametrize(
    ("launch", "ending", "verdict"),
    [
        ("by-hand -n 2", "kill", "rank 1 was lost"),
        ("COLLSHIM_BACKEND=gloo by-hand -n 2", "kill", "rank 1 was lost"),
        ("by-hand -n 2", "long-text", "aborted the group: uncaught ValueError: caf\\udce9"),
        ("mpirun -n 2", "exit", "rank 1 has left after 1 collective"),
        ("COLLSHIM_BACKEND=gloo by-hand -n 2", "exit", "rank 1 has left after 1 collective"),
    ],
)
def test_rank_that_ends_is_named(launch, ending, verdict):
    job = jobs.run(f'{launch} python "$ranks/ending.py" {ending}', **jobs.STOCK_PYTHON)
    job.failed().says(verdict)


@pytest.mark.parametrize("launch", ["mpirun -n 2", "by-hand -n 2"], ids=["no-store", "store"])
def test_the_programs_first_collective_is_number_1(launch, tmp_path):
    script = (
        "import torch, torch.distributed as dist\n"
        "dist.init_process_group('collshim')\n"
        "dist.all_reduce(torch.ones(1 + dist.get_rank()))"
    )
    job = jobs.run(f'{launch} python -c "$script"', script=script, COLLSHIM_TRACE_DIR=tmp_path)
    job.failed().says("collective #1 differs")
    jobs.run('collshim trace "$folder"', folder=tmp_path).says("The ranks part at collective #1:")


def test_failure_of_dropped_work_is_logged():
    script = (
        "import time, torch, torch.distributed as dist, collshim.torch\n"
        "dist.init_process_group('collshim')\n"
        "work = dist.all_reduce(torch.ones(1 + dist.get_rank()), async_op=True)\n"
        "time.sleep(1)\n"
        "del work"
    )
    job = jobs.run('mpirun -n 2 python -c "$script"', script=script)
    assert len(job.lines("nothing waited for has failed: collective")) == 2, job.output


@pytest.mark.parametrize(("backend", "runs"), [("shm", 50), ("gloo", 3)])
def test_work_pending_at_exit(backend, runs, tmp_path):
    command = f'python "$ranks/pending_at_exit.py" {runs}'
    settings = {"COLLSHIM_BACKEND": backend, **jobs.STOCK_PYTHON}
    job = jobs.run(command, cwd=tmp_path, timeout=400, **settings).succeeded()
    assert job.lines("statuses") == ["statuses [0, 0]"] * runs, job.output
    assert job.lines("callback") == ["callback saw 2.0"] * 2 * runs, job.output


@pytest.mark.parametrize("way", ["exit", "destroy-one", "destroy-all", "destroy-in-callback"])
def test_callbacks_make_their_calls_before_the_end(way):
    job = jobs.run(f'by-hand -n 2 python "$ranks/chained_at_end.py" {way}', **jobs.STOCK_PYTHON)
    assert job.succeeded().lines("total") == ["total 8.0"] * 2, job.output


def test_work_pending_at_exit_on_mpi():
    command = 'COLLSHIM_BACKEND=mpi mpirun -n 2 python "$ranks/pending_at_exit.py"'
    job = jobs.run(command, **jobs.STOCK_PYTHON)
    assert job.succeeded().lines("callback") == ["callback saw 2.0"] * 2, job.output
