"""Accelerate's own test scripts, on 2 ranks. Needs accelerate."""

from importlib.resources import files

import jobs
import pytest


@pytest.mark.parametrize("script", ["test_script.py", "test_ops.py"])
def test_own_script(script, tmp_path):
    job = jobs.run(
        'mpirun -n 2 collshim run python "$script"',
        cwd=tmp_path,
        script=files("accelerate") / "test_utils/scripts" / script,
        ACCELERATE_USE_CPU="true",
    )
    job.succeeded().says("collshim: serving torch.distributed on 2 ranks", "Num processes: 2")
