"""One PyTorch script under every launcher, with `import collshim.torch` and with `collshim run`."""

from importlib import metadata

import jobs
import pytest

pytestmark = pytest.mark.usefixtures("adapter")

HELLO = '"$ranks/hello.py"'


def assert_greeted(job, size, carrier="collshim"):
    total = size * (size + 1) // 2
    expected = [f"hello from rank {rank} of {size} on {carrier}: {total}" for rank in range(size)]
    assert job.succeeded().lines("hello from") == expected, job.output


@pytest.mark.parametrize(
    ("launch", "size"),
    [
        ("python", 1),
        ("with-slurm srun -n 2 --mpi=pmix python", 2),
        ("with-slurm srun -n 2 --mpi=none python", 2),
        (jobs.TORCHRUN, 2),
        (f"mpirun -n 1 {jobs.TORCHRUN}", 2),
        ("SLOTS=1 LOOPBACK_NAMES=1 two-hosts by-hand -n 2 python", 2),
        ("SLOTS=1 HOST_NAME=twin two-hosts mpirun -n 2 python", 2),
        (
            "COLLSHIM_RENDEZVOUS_DIR=. SLOTS=1 two-hosts by-hand -n 2 env -u MASTER_ADDR python",
            2,
        ),
    ],
    ids=[
        "alone",
        "srun",
        "srun-no-pmix",
        "torchrun",
        "torchrun-in-mpirun",
        "loopback-names",
        "twin-hosts",
        "folder",
    ],
)
def test_launcher(launch, size, tmp_path):
    assert_greeted(jobs.run(f"{launch} {HELLO}", cwd=tmp_path), size)


def test_gloo_follows_another_ranks_view_of_the_store():
    """Rank 0 knows the store as loopback, and each host's first address leads nowhere."""
    script = 'ip addr add 10.78.$RANK.1/32 dev lo; [ $RANK != 0 ] || MASTER_ADDR=127.0.0.1; "$@"'
    launch = 'SLOTS=1 LOOPBACK_NAMES=1 two-hosts by-hand -n 2 sh -c "$script" sh'
    assert_greeted(jobs.run(f"{launch} python {HELLO}", script=script, COLLSHIM_TIMEOUT=30), 2)


def test_gloo_socket_ifname():
    command = f"SLOTS=1 two-hosts by-hand -n 2 python {HELLO}"
    assert_greeted(jobs.run(command, GLOO_SOCKET_IFNAME="eth0,eth0"), 2)
    job = jobs.run(command, GLOO_SOCKET_IFNAME="lo").failed()
    assert job.output.count("the job spans hosts, but rank 0 offers only 127.0.0.1") == 2, (
        job.output
    )


def test_sbatch(tmp_path):
    script = f"python {HELLO} >alone; mpirun python {HELLO} >together"
    jobs.run(
        'with-slurm sbatch --wait -n 2 --wrap "$script"', cwd=tmp_path, script=script
    ).succeeded()
    assert_greeted(jobs.Job(0, (tmp_path / "alone").read_text()), 1)
    assert_greeted(jobs.Job(0, (tmp_path / "together").read_text()), 2)


def test_mock():
    variables = {"RANK": 1, "WORLD_SIZE": 8, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 1}
    job = jobs.run('python "$ranks/pretend.py"', COLLSHIM_BACKEND="mock", **variables)
    job.succeeded().says("passed objects on mock;")


def test_rank_without_a_job():
    jobs.run(f"python {HELLO}", RANK=1).failed().says("WORLD_SIZE", "COLLSHIM_BACKEND=mock")


def test_master_without_ranks_draws_a_warning():
    job = jobs.run(f"by-hand -n 1 env -u RANK -u WORLD_SIZE python {HELLO}")
    assert_greeted(job.says("MASTER_ADDR is set, but RANK and WORLD_SIZE are not"), 1)


def test_ranks_renumbered_inside_mpirun():
    launch = jobs.mpirun_each([f"env RANK={rank} python {HELLO}" for rank in (0, 2, 1)])
    assert_greeted(jobs.run(f"WORLD_SIZE=3 {launch}"), 3)


def test_restarts_in_a_store_that_lives_on(tmp_path):
    job = jobs.run('python "$ranks/restarts.py"', cwd=tmp_path).succeeded()
    assert job.lines("future gave") == ["future gave 2.0"] * 4 + ["future gave 3.0"] * 3, job.output


@pytest.mark.parametrize("method", ["env://", "tcp://127.0.0.1:$MASTER_PORT"])
def test_store_of_the_last_group_is_not_joined(method):
    job = jobs.run('by-hand -n 2 python "$ranks/lingering.py" "$method"', method=method, timeout=90)
    assert job.succeeded().lines("sum of") == ["sum of 2.0"] * 6, job.output


def test_absent_ranks_are_named_at_start():
    script = (
        "import collshim.torch, torch.distributed as dist\n"
        "dist.init_process_group('collshim', store=dist.HashStore(), rank=1, world_size=5)"
    )
    job = jobs.run('python -c "$script"', script=script, COLLSHIM_TIMEOUT=0.2)
    job.failed().says("DistBackendError", "ranks 0, 2-4 did not answer")


@pytest.mark.parametrize("method", ["env://", "tcp://127.0.0.1:$MASTER_PORT"])
def test_timeout_setting_bounds_the_wait_for_torchs_store(method):
    script = (
        "import os, sys, collshim.torch, torch.distributed as dist\n"
        "method = os.path.expandvars(sys.argv[1])\n"
        "dist.init_process_group('collshim', method, rank=0, world_size=2)"
    )
    command = 'COLLSHIM_TIMEOUT=1s by-hand -n 1 python -c "$script" "$method"'
    jobs.run(command, script=script, method=method, timeout=60).failed().says("Timed out")


@pytest.mark.parametrize("master", ["", "by-hand -n 1 env -u RANK -u WORLD_SIZE"])
def test_two_programs_in_one_task(master):
    stages = 'python "$0" gloo && python "$0" gloo'
    job = jobs.run(f'{master} mpirun -n 2 collshim run sh -c "$stages" {HELLO}', stages=stages)
    assert len(job.succeeded().lines("of 2 on collshim: 3")) == 4, job.output
    assert len(job.lines("collshim: serving torch.distributed on 2 ranks with shm")) == 2


def test_another_jobs_rank_in_the_store_is_refused():
    script = 'SLURM_JOB_ID=1$RANK python "$0"'
    job = jobs.run(f'by-hand -n 2 sh -c "$script" {HELLO}', script=script, COLLSHIM_TIMEOUT=30)
    job.failed().says("rank 1 came from another job than rank 0", "COLLSHIM_JOB_ID")
    assert not job.lines("hello from")


def test_two_claims_to_one_rank_in_the_store_fail_the_start(tmp_path):
    """Processes 1 and 2 are both rank 1, and the last rank comes once one of them has given up."""
    script = """
        export WORLD_SIZE=3
        if [ $RANK = 3 ]; then until [ -e "$flag" ]; do sleep 0.1; done; fi
        RANK=$(((RANK + 1) / 2)) python "$0" || touch "$flag"
    """
    command = f'by-hand -n 4 sh -c "$script" {HELLO}'
    job = jobs.run(command, script=script, flag=tmp_path / "flag", COLLSHIM_TIMEOUT=60)
    assert job.output.count("two processes came as rank 1") >= 4, job.output
    assert not job.lines("hello from")


def test_forced_shm_with_a_store_starts_no_mpi():
    """MPI starts only once in each task of a launch."""
    stages = 'python "$0" && python "$0"'
    with_master = "by-hand -n 1 env -u RANK -u WORLD_SIZE"
    command = f'COLLSHIM_BACKEND=shm {with_master} mpirun -n 2 sh -c "$stages" {HELLO}'
    assert len(jobs.run(command, stages=stages).succeeded().lines("hello from")) == 4


@pytest.mark.parametrize(
    ("launch", "backend"),
    [
        ("mpirun -n 2 collshim run python", "mpi"),
        (f"collshim run {jobs.TORCHRUN}", "cpu:gloo"),
    ],
    ids=["inside", "outside"],
)
def test_run(launch, backend):
    job = jobs.run(f"{launch} {HELLO} {backend}")
    assert_greeted(job, 2)
    assert len(job.lines("collshim: serving torch.distributed on 2 ranks with shm")) == 1


@pytest.mark.parametrize(
    ("launch", "size", "backends"),
    [
        ("python", 1, "collshim collshim"),
        ("mpirun -n 2 python", 2, "collshim collshim"),
        ("mpirun -n 2 python", 2, "cpu:collshim cpu:collshim"),
        (jobs.TORCHRUN, 2, "collshim collshim"),
        ("by-hand -n 2 python", 2, "COLLSHIM collshim"),
        ("by-hand -n 2 python", 2, "gloo collshim"),
    ],
    ids=["alone", "mpirun", "device", "torchrun", "by-hand", "new_group"],
)
def test_name_alone_is_enough(launch, size, backends):
    assert_greeted(jobs.run(f'{launch} "$ranks/by_name.py" {backends}'), size)


def test_name_alone_on_mock_with_functions_that_were_imported_first():
    script = (
        "from torch.distributed import broadcast_object_list, init_process_group\n"
        "init_process_group('collshim')\n"
        "broadcast_object_list(objects := ['own'], src=0)\n"
        "print('has', objects)"
    )
    job = jobs.run('python -c "$script"', script=script, COLLSHIM_BACKEND="mock", RANK=1)
    job.succeeded().says("has ['own']")


def test_name_with_autoloading_off():
    """Only torch 2.14 and later look for backends among the entry points."""
    command = 'by-hand -n 2 python "$ranks/by_name.py" collshim collshim'
    job = jobs.run(command, TORCH_DEVICE_BACKEND_AUTOLOAD=0)
    if tuple(map(int, metadata.version("torch").split(".")[:2])) >= (2, 14):
        assert_greeted(job, 2)
    else:
        job.failed().says("Unknown")


def test_installing_changes_nothing():
    script = (
        "import sys, torch.distributed as dist\n"
        "dist.init_process_group('gloo', store=dist.HashStore(), rank=0, world_size=1)\n"
        "assert 'collshim.torch' not in sys.modules\n"
        "assert 'collshim' not in dist.Backend.backend_list\n"
        "assert not hasattr(dist.distributed_c10d._new_process_group_helper, '__wrapped__')\n"
        "assert 'libcollshim' not in open('/proc/self/maps').read()\n"
        "import collshim.torch\n"
        "assert 'libcollshim' not in open('/proc/self/maps').read()"
    )
    jobs.run('python -c "$script"', script=script).succeeded()
