"""The examples, as their first lines say to run them."""

import re

import jobs
import pytest
import torch


def test_ddp_digits_ends_with_the_weights_of_one_process(adapter, tmp_path):
    example = 'python "$srcdir/examples/ddp_digits.py"'
    jobs.run(f"{example} --save one", cwd=tmp_path).succeeded().says("ranks: 1, backend: local")
    job = jobs.run(f"mpirun -n 2 {example} --save two", cwd=tmp_path)
    job.succeeded().says("ranks: 2, backend: shm")

    torch.testing.assert_close(torch.load(tmp_path / "two"), torch.load(tmp_path / "one"))
    right, held_out = re.search(r"(\d+) of (\d+) held-out", job.output).groups()
    assert int(right) > 0.88 * int(held_out)


@pytest.mark.parametrize(
    ("launch", "victim"),
    [("SLOTS=2,1 two-hosts by-hand -n 3", 2), ("with-slurm srun --no-kill -O -n 3", 0)],
    ids=["by-hand", "srun"],
)
def test_ddp_survivors_end_with_the_weights_of_one_process(adapter, tmp_path, launch, victim):
    example = 'python "$srcdir/examples/ddp_survivors.py"'
    jobs.run(f"{example} --save one", cwd=tmp_path).succeeded()
    job = jobs.run(f"{launch} {example} --kill {victim} --save rest", cwd=tmp_path)
    job.says(f"lost ranks [{victim}] at step 30, and 2 go on", "finished step 60")
    assert "Traceback" not in job.output
    torch.testing.assert_close(torch.load(tmp_path / "rest"), torch.load(tmp_path / "one"))


def test_numpy_kmeans():
    job = jobs.run('mpirun -n 2 python "$srcdir/examples/numpy_kmeans.py"').succeeded()
    job.says("ranks: 2, points: 60000", "centres: [[-4.0, 0.0], [0.0, 4.0], [4.0, 0.0]]")
