"""Waits that Ctrl-C or a peer's exception must end, and those that a signal must leave alone."""

import functools
import tempfile

import jobs
import pytest

SCRIPTS = "interrupted_arrays.py", "interrupted_torch.py"


@functools.cache
def run(script):
    with tempfile.TemporaryDirectory() as scratch:
        return jobs.run(f'by-hand -n 2 python "$ranks/{script}"', SCRATCH=scratch, timeout=400)


@pytest.mark.usefixtures("adapter")
@pytest.mark.parametrize(
    ("script", "check"), [(script, check) for script in SCRIPTS for check in jobs.checks_in(script)]
)
def test_checks(script, check):
    job = run(script)
    assert job.output.count(f"passed {check} on shm;") == 2, job.output
    if check == jobs.checks_in(script)[-1]:
        job.succeeded()


@pytest.mark.usefixtures("adapter")
@pytest.mark.parametrize(
    ("start", "leave_pending", "wait"),
    [
        (
            "import collshim; world = collshim.init()",
            "world.barrier(async_op=True)",
            "world.barrier()",
        ),
        (
            "import collshim.torch, torch.distributed as dist; dist.init_process_group('collshim')",
            "dist.barrier(async_op=True)",
            "dist.barrier()",
        ),
    ],
    ids=["arrays", "torch"],
)
def test_ctrl_c_ends_the_wait_at_exit(start, leave_pending, wait, tmp_path):
    script = f"""
import atexit, os, signal, subprocess, time
signal.signal(signal.SIGINT, signal.default_int_handler)
atexit.register(os.mkdir, 'out-' + os.environ['RANK'])
{start}
{wait}
if os.environ['RANK'] == '0':
    {leave_pending}
    atexit.register(subprocess.Popen, f'sleep 1; kill -INT {{os.getpid()}}', shell=True)
else:
    while not os.path.exists('out-0'):
        time.sleep(0.05)
    {wait}
"""
    job = jobs.run(
        'by-hand -n 2 python -c "$script"', script=script, cwd=tmp_path, **jobs.STOCK_PYTHON
    )
    job.says("KeyboardInterrupt", "rank 0 was interrupted")
