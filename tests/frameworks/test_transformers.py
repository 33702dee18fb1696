"""Transformers' Trainer with a PEFT LoRA. Needs transformers, peft, and the Hugging Face hub."""

import json

import jobs
import pytest

TRAIN = (
    '"$srcdir/tests/frameworks/ranks/lora_trainer.py" --use_cpu --output_dir out --max_steps 16 '
    "--per_device_train_batch_size 8 --learning_rate 5e-3 --logging_steps 1 --save_strategy no "
    "--report_to none --disable_tqdm true"
)


def losses(job):
    (line,) = job.succeeded().lines("result {")
    result = json.loads(line.removeprefix("result "))
    assert result["ranks"] == 2
    return result["losses"]


@pytest.fixture(scope="module")
def gloo_losses(tmp_path_factory):
    job = jobs.run(f"{jobs.TORCHRUN} {TRAIN}", cwd=tmp_path_factory.mktemp("gloo"), timeout=600)
    assert "collshim:" not in job.output
    found = losses(job)
    assert found[-1] < found[0] / 2
    return found


@pytest.mark.parametrize(
    ("launch", "option"),
    [
        (f"collshim run {jobs.TORCHRUN}", ""),
        ("mpirun -n 2 collshim run python", ""),
        ("mpirun -n 2 collshim run python", "--ddp_backend mpi"),
        # Slurm's network namespace has no way to the hub; the Gloo run has fetched the model.
        ("HF_HUB_OFFLINE=1 with-slurm srun -n 2 --mpi=pmix collshim run python", ""),
        (
            "HF_HUB_OFFLINE=1 with-slurm srun -n 2 --mpi=pmix collshim run python",
            "--ddp_backend mpi",
        ),
    ],
    ids=["torchrun", "mpirun", "mpirun-mpi", "srun", "srun-mpi"],
)
def test_losses_match_gloo(launch, option, gloo_losses, tmp_path):
    job = jobs.run(f"{launch} {TRAIN} {option}", cwd=tmp_path).says("collshim: serving")
    print(
        "largest difference:",
        max(abs(a - b) for a, b in zip(losses(job), gloo_losses, strict=True)),
    )
    assert losses(job) == pytest.approx(gloo_losses, abs=1e-5)


def test_predict_on_rank_0_alone_is_diagnosed(tmp_path):
    job = jobs.run(f"mpirun -n 2 collshim run python {TRAIN} --predict_on_rank_0", cwd=tmp_path)
    job.failed().says("differs between ranks: rank 0 called all_gather_into_tensor")
    print(job.lines("stopped after"), job.lines("collshim: collective")[0])
