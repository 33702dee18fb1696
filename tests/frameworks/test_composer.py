"""Composer's Trainer. Needs mosaicml, which pins its own torch."""

import jobs

SCRIPT = '"$srcdir/tests/frameworks/ranks/composer_trainer.py"'


def test_no_launcher(tmp_path):
    job = jobs.run(f"collshim run python {SCRIPT}", cwd=tmp_path, timeout=600)
    job.succeeded().says("collshim: serving", "rank 0 of 1 counted 8")


def test_rank_1_on_mock(tmp_path):
    place = {"RANK": 1, "WORLD_SIZE": 8, "LOCAL_RANK": 1, "LOCAL_WORLD_SIZE": 8, "NODE_RANK": 0}
    job = jobs.run(f"collshim run python {SCRIPT}", cwd=tmp_path, COLLSHIM_BACKEND="mock", **place)
    job.succeeded().says("rank 1 of 8 counted 64")


def test_two_ranks(tmp_path):
    job = jobs.run(f"collshim run {jobs.TORCHRUN} {SCRIPT}", cwd=tmp_path, NODE_RANK=0)
    job.succeeded().says("collshim: serving", "rank 0 of 2 counted 16", "rank 1 of 2 counted 16")
