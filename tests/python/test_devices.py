"""Device tensors, on a test device that delays its copies."""

import os
import subprocess
from pathlib import Path

import jobs
import pytest
import torch

from collshim._adapter_build import Recipe
from collshim._library import NATIVE


@pytest.fixture(scope="module", autouse=True)
def slow_device(adapter, tmp_path_factory):
    """Compiled as the adapter is."""
    output = tmp_path_factory.mktemp("device") / "slow_device.so"
    command = Recipe(Path(torch.__file__).parent, NATIVE).command(output, ["-O0"])
    source = str(Path(__file__).with_name("slow_device.cpp"))
    subprocess.run([source if word.endswith(".cpp") else word for word in command], check=True)
    os.environ["SLOW_DEVICE"] = str(output)


@pytest.mark.parametrize("check", jobs.checks_in("devices.py"))
@pytest.mark.parametrize(("backend", "ranks"), [("shm", 2), ("shm+gloo", 3)])
def test_devices(backend, ranks, check):
    jobs.assert_check_passed("devices.py", check, backend, ranks)


def run_on_device(launch, script):
    start = (
        "import slow_device, torch, torch.distributed as dist, collshim.torch\n"
        "dist.init_process_group('cpu:collshim,slow:collshim')\n"
    )
    command = f'PYTHONPATH=$ranks:$PYTHONPATH {launch} python -c "$script"'
    return jobs.run(command, script=start + script).succeeded()


def test_mock_leaves_what_it_does_not_write():
    script = (
        "dist.broadcast(tensor := torch.arange(3.0).to('slow'), 0)\n"
        "work = dist.group.WORLD.recv([received := torch.zeros(3).to('slow')], 1, 0)\n"
        "dist.group.WORLD.send([tensor], 1, 0).wait()\n"
        "work.wait()\n"
        "print('kept', tensor.clone().cpu().tolist(), received.clone().cpu().tolist())"
    )
    job = run_on_device("COLLSHIM_BACKEND=mock RANK=1 WORLD_SIZE=8", script)
    job.says("kept [0.0, 1.0, 2.0] [0.0, 1.0, 2.0]")


def test_device_with_no_pool_of_streams_is_copied_by_the_caller():
    script = (
        "dist.all_reduce(tensor := torch.arange(3.0).to('slow'))\n"
        "print('sum', tensor.cpu().tolist())"
    )
    run_on_device("SLOW_DEVICE_HAS_NO_POOL=1 mpirun -n 2", script).says("sum [0.0, 2.0, 4.0]")
