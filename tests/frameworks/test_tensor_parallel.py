"""Transformers' tensor parallelism on CPU, against the whole model. Needs transformers."""

import jobs
import pytest

SCRIPT = '"$srcdir/tests/frameworks/ranks/tensor_parallel_llama.py"'


@pytest.mark.parametrize(
    "launch",
    [f"collshim run {jobs.TORCHRUN}", "mpirun -n 2 collshim run python"],
    ids=["torchrun", "mpirun"],
)
def test_a_split_model_behaves_as_the_whole(launch, tmp_path):
    job = jobs.run(f"{launch} {SCRIPT}", cwd=tmp_path, timeout=600)
    job.succeeded().says("collshim: serving", "rank 0 of 2 agrees", "rank 1 of 2 agrees")
