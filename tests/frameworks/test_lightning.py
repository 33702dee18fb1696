"""Lightning's Trainer with the DDP strategy. Needs lightning, and mpi4py to start from mpirun."""

import json

import jobs
import pytest

SCRIPT = '"$srcdir/tests/frameworks/ranks/lightning_trainer.py"'


def losses(job, ranks):
    (line,) = job.succeeded().lines("result {")
    result = json.loads(line.removeprefix("result "))
    assert result["ranks"] == ranks
    return result["losses"]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    found = losses(jobs.run(f"python {SCRIPT} 1", cwd=tmp_path_factory.mktemp("alone")), 1)
    assert len(found) == 12
    assert found[-1] < found[0] / 2
    return found


@pytest.mark.parametrize(
    "launch",
    ["collshim run python", f"collshim run {jobs.TORCHRUN}", "mpirun -n 2 collshim run python"],
    ids=["itself", "torchrun", "mpirun"],
)
def test_losses_match_one_process(launch, alone, tmp_path):
    job = jobs.run(f"{launch} {SCRIPT} 2", cwd=tmp_path, timeout=600)
    assert losses(job, 2) == pytest.approx(alone, abs=1e-5)
    job.says("collshim: serving torch.distributed on 2 ranks")
