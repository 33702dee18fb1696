"""Jobs that outlive a rank, under each launcher that lets them."""

import jobs
import pytest
import torch.distributed as dist

ARRAYS = 'python "$ranks/surviving_arrays.py"'


@pytest.mark.parametrize(
    ("launch", "backend"),
    [
        ("by-hand", "shm"),
        ("COLLSHIM_BACKEND=gloo by-hand", "gloo"),
        ("with-slurm srun --no-kill -O", "shm"),
    ],
)
def test_arrays_go_on_without_rank_0(launch, backend):
    job = jobs.run(f"{launch} -n 3 {ARRAYS} 0")
    assert job.lines("survivors ") == [f"survivors [1, 2] on {backend};"] * 2, job.output
    assert "Traceback" not in job.output
    assert "nothing waited for" not in job.output


@pytest.mark.parametrize("before", ["COLLSHIM_BACKEND=mpi", "two-hosts"])
def test_arrays_go_on_in_open_mpis_recovery_mode(before):
    command = f'{before} "$mpi/bin/mpirun" --with-ft ulfm -n 4 {ARRAYS} 3'
    job = jobs.run(command, mpi=jobs.installed_mpi("openmpi"), timeout=60)
    assert len(job.lines("survivors [0, 1, 2]")) == 3, job.output
    assert "Traceback" not in job.output


@pytest.mark.parametrize(
    "launch",
    ["by-hand -n 3", "SLOTS=2,1 two-hosts by-hand -n 3 env BACKEND=gloo collshim run"],
    ids=["shm", "served on two hosts"],
)
def test_torch_goes_on_without_rank_0(adapter, launch):
    job = jobs.run(f'{launch} python "$ranks/surviving_torch.py"')
    assert "Traceback" not in job.output, job.output
    assert job.output.count(" works;") == (8 if hasattr(dist, "shrink_group") else 4), job.output


@pytest.mark.skipif(not hasattr(dist, "_reconfigure"), reason="this torch cannot reconfigure")
def test_reconfigure_brings_in_a_replacement(adapter):
    job = jobs.run('by-hand -n 3 python "$ranks/replaced.py"')
    assert "Traceback" not in job.output, job.output
    assert job.lines("process ") == [
        "process 0 is rank 0 of 2: 101;",
        "process 0 is rank 1 of 2: 11;",
        "process 1 is rank 0 of 2: 11;",
        "process 2 is rank 1 of 2: 101;",
    ]
