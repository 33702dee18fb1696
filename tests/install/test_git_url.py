"""`pip install git+URL` with no MPI, by a user who has a compiler and a read-only home."""

import jobs
import pytest
from users import MPIS, NO_MPI, fresh_environment

# Of the working tree, which may be ahead of its last commit.
MAKE_REPOSITORY = """set -e
git init -q repository
git -C "$srcdir" ls-files -z --cached --others --exclude-standard |
    tar -C "$srcdir" --null --ignore-failed-read -cT - | tar -C repository -x
git -C repository add --all
git -C repository -c user.name=test -c user.email=test@example.org commit -qm test
chown -R nobody repository
"""


@pytest.fixture(scope="module")
def user():
    with fresh_environment(compiler=True) as environment:
        jobs.run(MAKE_REPOSITORY, cwd=environment.folder).succeeded()
        environment.install(f"git+file://{environment.folder}/repository", CFLAGS="-O0")
        yield environment


def test_trains_under_torchrun_with_no_mpi_and_compiles_once(user):
    first = user.trains(NO_MPI, jobs.TORCHRUN, "shm", timeout=900)
    assert len(first.lines("collshim: compiling the adapter")) == 1
    assert "compil" not in user.trains(NO_MPI, jobs.TORCHRUN, "shm").output


@pytest.mark.parametrize("mpi", MPIS)
def test_trains_on_two_hosts(user, mpi):
    user.trains_on_two_hosts(mpi)


def test_the_systems_gloo_works_beside_torchs(user):
    user.runs_both_gloos()
