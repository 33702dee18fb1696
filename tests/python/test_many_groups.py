"""A torch program that makes groups and never destroys one, under a container's limits."""

import jobs
import pytest

pytestmark = pytest.mark.usefixtures("adapter")


def check_groups_work(launch, backend, ranks, count, **variables):
    command = f'ulimit -n 1024; {launch} python "$ranks/many_groups.py" {count}'
    job = jobs.run(command, timeout=400, **variables).succeeded()
    assert job.output.count(f"used {count + 1} groups on {backend};") == ranks, job.output


@pytest.mark.parametrize("backend", ["mpi", "gloo", "shm+gloo"])
def test_600_groups(backend):
    ranks = 3 if "+" in backend else 2
    check_groups_work(jobs.LAUNCHES[backend].format(ranks=ranks), backend, ranks, 600)


def test_groups_up_to_the_limit():
    check_groups_work("small-shm size=64m mpirun -n 2", "shm", 2, 4095)


@pytest.mark.parametrize(
    ("name", "count"), [("mpich", 2100), pytest.param("impi", 600, marks=jobs.needs_x86)]
)
def test_more_groups_than_mpi_has_communicators(name, count):
    launch = 'COLLSHIM_BACKEND=mpi small-shm size=64m "$mpi/bin/mpiexec" -n 2'
    check_groups_work(launch, "mpi", 2, count, mpi=jobs.installed_mpi(name))
