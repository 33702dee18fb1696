"""DeepSpeed's ZeRO on CPU. Needs deepspeed."""

import jobs


def test_zero_stages(tmp_path):
    script = '"$srcdir/tests/frameworks/ranks/deepspeed_step.py"'
    job = jobs.run(
        f"collshim run {jobs.TORCHRUN} {script}", cwd=tmp_path, timeout=600, DS_ACCELERATOR="cpu"
    )
    job.succeeded().says("collshim: serving")
    assert job.lines("stepped") == sorted([f"stepped ZeRO {n} on 2 ranks" for n in (1, 2, 3)] * 2)
