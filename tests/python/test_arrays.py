"""The Python API, which needs no torch."""

import sys
from pathlib import Path

import jobs
import pytest

import collshim


@pytest.mark.parametrize("check", jobs.checks_in("arrays.py"))
@pytest.mark.parametrize("backend", ["shm", "mpi"])
def test_arrays(backend, check):
    jobs.assert_check_passed("arrays.py", check, backend, ranks=3)


@pytest.mark.parametrize("backend", ["auto", "mpi"])
@pytest.mark.parametrize("order", ["before", "after"])
def test_mpi4py(order, backend):
    job = jobs.run(f'mpirun -n 2 python "$ranks/with_mpi4py.py" {order}', COLLSHIM_BACKEND=backend)
    assert job.succeeded().lines("order") == ["order [1, 0]"] * 2


@pytest.mark.parametrize("library", ["libmpi.so.12", "libmpi_abi.so.1"])
def test_mpich_5_by_either_abi(library):
    mpich = Path(sys.prefix, "mpich")
    jobs.require(mpich.is_dir(), f"this needs PyPI's mpich in {mpich}, where scripts/test puts it")
    job = jobs.run(
        '"$mpich/bin/mpiexec" -n 3 python "$ranks/arrays.py"',
        mpich=mpich,
        COLLSHIM_BACKEND="mpi",
        COLLSHIM_LOG="info",
        COLLSHIM_MPI=mpich / "lib" / library,
    )
    job.succeeded().says(f"from {mpich}/lib/{library}")
    for check in jobs.checks_in("arrays.py"):
        assert job.output.count(f"passed {check} on mpi;") == 3, job.output


def test_mpi_started_without_threads():
    script = "from mpi4py import MPI; import collshim; collshim.init().barrier()"
    command = 'MPI4PY_RC_THREAD_LEVEL=single mpirun -n 2 python -c "$script"'
    jobs.run(command, script=script).succeeded()
    jobs.run(command, script=script, COLLSHIM_BACKEND="mpi").succeeded()


def test_requests_pending_at_exit():
    script = (
        "import collshim, numpy, time\n"
        "world = collshim.init()\n"
        "time.sleep(0.3 * world.rank)\n"
        "world.all_reduce(numpy.ones(1 << 20), async_op=True)"
    )
    jobs.run('mpirun -n 2 python -c "$script"', script=script, **jobs.STOCK_PYTHON).succeeded()


@pytest.mark.parametrize("ending", ["world.destroy()", "pass"])
def test_failure_of_a_dropped_request_is_reported(ending):
    script = (
        "import collshim, numpy, time\n"
        "world = collshim.init()\n"
        "world.all_reduce(numpy.ones(1 + world.rank), async_op=True)\n"
        f"time.sleep(1)\n{ending}"
    )
    job = jobs.run('by-hand -n 2 python -c "$script"', script=script, **jobs.STOCK_PYTHON)
    assert len(job.lines("nothing waited for has failed: collective #1 differs")) == 2, job.output
    assert (job.status == 0) == (ending == "pass")


def test_exception_is_passed_to_waiting_ranks():
    script = "import collshim\nworld = collshim.init()\n1 / (1 - world.rank)\nworld.barrier()"
    job = jobs.run('by-hand -n 2 python -c "$script"', script=script)
    job.failed().says("aborted", "uncaught ZeroDivisionError")


def test_init_takes_deadlines_and_a_trace_folder(tmp_path):
    folder = tmp_path / "my traces"
    job = jobs.run('by-hand -n 2 python "$ranks/absent.py" barrier "$folder"', folder=folder)
    job.failed().says("still waiting after 0.5 s", "Timed out waiting 3000ms", "rank 1")
    assert len(list(folder.glob("*.trace"))) == 2


def test_init_takes_threads():
    script = (
        "import collshim, numpy\n"
        "world, data = collshim.init(threads=2), numpy.arange(1 << 20)\n"
        "world.all_reduce(data)\n"
        "assert (data == 2 * numpy.arange(1 << 20)).all()\n"
        "assert world.info().threads == 2"
    )
    jobs.run('by-hand -n 2 python -c "$script"', script=script).succeeded()
    with pytest.raises(ValueError, match="1 or more"):
        collshim.init(threads=0)
    with pytest.raises(collshim.Error, match="up to 4096"):
        collshim.init(threads=5000)


def test_create_takes_a_timeout(tmp_path):
    job = jobs.run('by-hand -n 2 python "$ranks/absent.py" create "$folder"', folder=tmp_path)
    job.failed().says("timed out after 1.", "rank 1 did not join")


def test_capability():
    gather = collshim.query_capability("mpi", "all_gather_into_tensor", "int64")
    assert gather.support == "fallback"
    assert "MPI_Allgather" in gather.detail
    assert collshim.query_capability("shm", "all_reduce", "float32").support == "native"
    assert collshim.query_capability("shm", "reduce", "complex64", "max").support == "unsupported"
