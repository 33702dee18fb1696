"""The examples, as their first lines say to run them."""

import re

import jobs
import torch


def test_ddp_digits_ends_with_the_weights_of_one_process(adapter, tmp_path):
    example = 'python "$srcdir/examples/ddp_digits.py"'
    jobs.run(f"{example} --save one", cwd=tmp_path).succeeded().says("ranks: 1, backend: local")
    job = jobs.run(f"mpirun -n 2 {example} --save two", cwd=tmp_path)
    job.succeeded().says("ranks: 2, backend: shm")

    torch.testing.assert_close(torch.load(tmp_path / "two"), torch.load(tmp_path / "one"))
    right, held_out = re.search(r"(\d+) of (\d+) held-out", job.output).groups()
    assert int(right) > 0.88 * int(held_out)


def test_numpy_kmeans():
    job = jobs.run('mpirun -n 2 python "$srcdir/examples/numpy_kmeans.py"').succeeded()
    job.says("ranks: 2, points: 60000", "centres: [[-4.0, 0.0], [0.0, 4.0], [4.0, 0.0]]")
