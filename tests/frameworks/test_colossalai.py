"""ColossalAI in a container's small /dev/shm. Needs colossalai, which pins its own torch."""

import jobs


def test_step_under_a_small_dev_shm(tmp_path):
    script = '"$srcdir/tests/frameworks/ranks/colossalai_step.py"'
    command = f"small-shm size=64m collshim run {jobs.TORCHRUN} {script}"
    job = jobs.run(command, cwd=tmp_path, timeout=600).succeeded().says("collshim: serving")
    assert job.lines("stepped") == ["stepped on 2 ranks"] * 2
