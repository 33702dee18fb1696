"""The launchers and MPIs that scripts/test takes from PyPI."""

import re

import jobs
import pytest
from jobs import installed_mpi, needs_x86

STAGE = 'python "$ranks/stage.py"'


def sums(job):
    return [line.partition(";")[0] for line in job.succeeded().lines("sum ")]


@pytest.mark.parametrize(
    ("name", "launcher"),
    [
        ("openmpi", "prterun --allow-run-as-root"),
        ("mpich", "mpiexec"),
        ("mpich", "mpiexec -pmi-port"),
        pytest.param("impi", "mpiexec", marks=needs_x86),
    ],
)
def test_mpi_job_then_a_child_and_a_later_program(name, launcher, tmp_path):
    """Under PRRTE, rank 1 asks for the size while rank 0 is in MPI_Init."""
    job = jobs.run(
        f'"$mpi"/bin/{launcher} -n 2 sh -c "$stages"',
        mpi=installed_mpi(name),
        stages=f"sleep ${{PMIX_RANK:-0}}; {STAGE} mpi child && {STAGE} auto",
        COLLSHIM_TIMEOUT=30,
        COLLSHIM_RENDEZVOUS_DIR=tmp_path if launcher == "mpiexec" else "",  # Python closes PMI_FD
    )
    assert sums(job) == ["sum 2 on mpi"] * 2 + ["sum 2 on shm"] * 4


def test_ranks_that_start_mpi_in_reverse_order_keep_their_places_in_hydra():
    """Hydra 5 gave a new connection the task of a closed one with the same descriptor."""
    program = (
        "import collshim, collshim._queries as queries, os, time; "
        "rank = int(os.environ['PMI_ID']); time.sleep(0.3 * rank); queries.query_launch(); "
        "time.sleep(0.6 * (3 - rank)); collshim.init(backend='mpi').barrier()"
    )
    command = '"$mpi"/bin/mpiexec -verbose -pmi-port -n 3 python -c "$program"'
    job = jobs.run(command, mpi=installed_mpi("mpich"), program=program).succeeded()
    named = re.findall(r"from downstream 0-(\S+):\s+cmd=initack", job.output)
    assert set(named) == {"-1"}


def test_a_signal_that_the_task_handles_leaves_hydras_port_connected():
    program = (
        "import collshim, os, signal, time; signal.signal(signal.SIGUSR1, lambda *_: None); "
        "world = collshim.init(backend='shm+gloo'); os.killpg(0, signal.SIGUSR1); "
        "time.sleep(0.5); world.barrier(); os.write(1, b'went on;')"
    )
    job = jobs.run('mpiexec.mpich -pmi-port -n 2 python -c "$program"', program=program)
    assert job.succeeded().output.count("went on;") == 2


@pytest.mark.parametrize("backend", ["auto", "shm+gloo"])
def test_prterun_without_its_own_mpi(backend):
    command = f'"$mpi/bin/prterun" --allow-run-as-root -n 2 {STAGE} {backend}'
    assert sums(jobs.run(command, mpi=installed_mpi("openmpi"))) == ["sum 2 on shm"] * 2


@pytest.mark.parametrize(
    "launchers",
    [
        'mpirun -n 1 "$mpi/bin/prterun" --allow-run-as-root -n 2',
        "mpirun -n 1 mpiexec.mpich -pmi-port -n 2",
        "mpiexec.mpich -pmi-port -n 1 mpiexec.mpich -n 2",
        "mpiexec.mpich -pmi-port -n 1 mpirun -n 2",
    ],
)
def test_the_inner_launcher_makes_the_job(launchers):
    job = jobs.run(f"{launchers} {STAGE} auto", mpi=installed_mpi("openmpi"), COLLSHIM_TIMEOUT=30)
    assert sums(job) == ["sum 2 on shm"] * 2


def test_later_program_after_one_that_started_mpi_itself():
    job = jobs.run(
        'LD_LIBRARY_PATH=$mpi/lib "$mpi/bin/prterun" --allow-run-as-root -n 2 sh -c "$stages"',
        mpi=installed_mpi("openmpi"),
        stages=f"{STAGE} auto own-mpi && {STAGE} auto",
        COLLSHIM_TIMEOUT=30,
    )
    assert sums(job) == ["sum 2 on shm"] * 4


def test_programs_own_mpi_that_does_not_know_prterun_is_not_left_to_run_alone():
    command = f'"$mpi/bin/prterun" --allow-run-as-root -n 2 {STAGE} auto own-mpi'
    job = jobs.run(command, mpi=installed_mpi("openmpi"))
    if jobs.system_open_mpi().startswith("Open MPI v4"):
        job.failed().says("the MPI that the program has started runs it alone")
        assert not job.lines("sum ")
    else:  # a later one knows prterun
        assert sums(job) == ["sum 2 on shm"] * 2


def test_child_of_an_mpi_that_started_alone_is_a_job_of_one():
    assert sums(jobs.run(f"{STAGE} mpi child")) == ["sum 1 on local", "sum 1 on mpi"]


@needs_x86
def test_mpich_family_under_slurms_pmix():
    """PyPI's MPICH has no PMIx, and would abort in MPI_Init."""
    steps = f"""
        export SLURM_MPI_TYPE=pmix COLLSHIM_MPI=$intel/lib/libmpi.so.12
        srun -n 2 {STAGE} mpi
        srun -n 2 collshim-bench -e 16 broadcast
        I_MPI_PMI_LIBRARY=libpmix.so.2 srun -n 2 {STAGE} mpi own-mpi
        COLLSHIM_MPI=$mpich/lib/libmpi.so.12 srun -n 2 {STAGE} auto"""
    job = jobs.run(
        'with-slurm sh -ec "$steps"',
        steps=steps,
        intel=installed_mpi("impi"),
        mpich=installed_mpi("mpich"),
    )
    assert sums(job) == ["sum 2 on mpi"] * 4 + ["sum 2 on shm"] * 2
    job.says("# mpi: Intel(R) MPI", "Speedup over mpi")
