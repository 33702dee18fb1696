"""`collshim run`, for programs that know nothing of collshim."""

import functools

import jobs
import pytest

ACCELERATE_CONFIG = """
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_CPU
use_cpu: true
debug: true
num_machines: 2
num_processes: 2
machine_rank: 0
main_process_ip: 127.0.0.1
main_process_port: 29500
mpirun_config:
  mpirun_hostfile: hosts
"""


def test_accelerate_on_two_hosts_with_a_clean_environment(adapter, tmp_path):
    (tmp_path / "config.yaml").write_text(ACCELERATE_CONFIG)
    (tmp_path / "hosts").write_text("10.77.0.1\n10.77.0.2\n")
    launch = "collshim run accelerate launch --config_file config.yaml"
    job = jobs.run(
        f'two-hosts {launch} "$ranks/accelerate_classifier.py"', cwd=tmp_path, CLEAN_ENVIRONMENT=1
    )
    expected = [f"trained on {host}: mpi, 2 ranks, debug True" for host in ("h1", "h2")]
    assert job.succeeded().lines("trained on") == expected
    assert len(job.lines("collshim: serving")) == 1


@pytest.mark.parametrize(
    ("launch", "own", "mode"),
    [
        ('collshim run "$(command -v mpirun)"', "-x OWN", "1"),
        ("collshim run --nccl mpirun", "-x OWN", "nccl"),
        ("OMPI_MCA_mca_base_env_list=OWN collshim run sh -c 'mpirun \"$@\"' sh", "", "1"),
    ],
)
def test_settings_reach_remote_ranks_as_typed(launch, own, mode):
    show = 'echo "seen $COLLSHIM_RUN $OWN $COLLSHIM_TRACE_DIR"'
    programs = " : ".join(f'{own} --host 10.77.0.{host} -n 1 sh -c "$show"' for host in (1, 2))
    folder = "a b;c'$(d)"
    job = jobs.run(
        f"two-hosts env {launch} {programs}",
        show=show,
        OWN="mine",
        COLLSHIM_TRACE_DIR=folder,
        CLEAN_ENVIRONMENT=1,
    )
    assert job.succeeded().lines("seen") == [f"seen {mode} mine {folder}"] * 2


@functools.cache
def served_job():
    launch = 'collshim run --nccl by-hand -n 3 python "$ranks/served.py"'
    return jobs.run(launch, timeout=300, COLLSHIM_TIMEOUT=123)


@pytest.mark.parametrize("check", jobs.checks_in("served.py"))
def test_served_groups(adapter, check):
    job = served_job()
    assert job.output.count(f"passed {check} on shm;") == 3, job.output


def test_one_line_says_that_nccl_is_served(adapter):
    (line,) = served_job().succeeded().lines("collshim: serving")
    assert "nccl included" in line


@pytest.mark.parametrize("launch", ["collshim run", "collshim run --nccl collshim run"])
def test_nccl_is_left_alone_without_the_flag(adapter, launch):
    job = jobs.run(f'{launch} python "$ranks/not_served.py"').succeeded().says("left alone")
    (line,) = job.lines("collshim: serving")
    assert "nccl" not in line


@pytest.mark.parametrize("exported", [{}, {"WORLD_SIZE": 2, "RANK": ""}])
def test_srun_ranks_get_the_variables_that_frameworks_read(exported):
    script = (
        "import os, torch\n"
        "names = 'RANK', 'WORLD_SIZE', 'LOCAL_RANK', 'LOCAL_WORLD_SIZE'\n"
        "print('seen', [int(os.environ[name]) for name in names])"
    )
    job = jobs.run(
        'with-slurm collshim run srun -n 2 --mpi=pmix python -c "$script"',
        script=script,
        **exported,
    )
    assert job.succeeded().lines("seen") == ["seen [0, 2, 0, 2]", "seen [1, 2, 1, 2]"]


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("collshim run", 2, "usage: collshim run"),
        ("collshim run --help", 0, "usage: collshim run"),
        ("collshim run --nccl", 2, "usage: collshim run [--nccl]"),
        ("collshim run --ncl true", 2, "usage: collshim run"),
        ("collshim run --nccl -- sh -c 'echo $COLLSHIM_RUN $0' --nccl", 0, "nccl --nccl"),
        ("collshim run no-such-program", 127, "cannot run no-such-program"),
        ("collshim run -- sh -c 'echo \"$0\"; exit 7' 'a  *'", 7, "a  *"),
        ("TORCH_DEVICE_BACKEND_AUTOLOAD=0 collshim run true", 1, "Unset TORCH_DEVICE"),
    ],
)
def test_command_line(command, status, message):
    assert jobs.run(command).says(message).status == status
