"""collshim.jax, against NumPy and against JAX on one device."""

import re
from pathlib import Path

import jobs
import pytest


def run(launch, steps, **variables):
    return jobs.run(f'{launch} python "$ranks/jax_job.py" {steps}', timeout=150, **variables)


@pytest.mark.parametrize(
    ("launch", "ranks", "steps"),
    [
        ("mpirun -n 4", 4, "collectives training"),
        ("COLLSHIM_MPI=none two-hosts by-hand -n 4", 4, "collectives training"),
        ("SLOTS=1 two-hosts mpirun -n 2", 2, "collectives"),
        ("with-slurm srun --mpi=none -n 2", 2, "collectives"),
        (f"{jobs.TORCHRUN} --no-python", 2, "collectives"),
        ("", 1, "collectives"),
    ],
)
def test_results(launch, ranks, steps):
    job = run(launch, steps).succeeded()
    assert job.lines("passed") == sorted(f"passed {s} on {ranks};" for s in steps.split() * ranks)


def test_the_manuals_example(tmp_path):
    """It imports collshim.jax before jax, and the other tests after it."""
    page = (jobs.ROOT / "docs/jax.md").read_text()
    (tmp_path / "sum.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    job = jobs.run("mpirun -n 2 python sum.py", cwd=tmp_path)
    job.succeeded().says("process 0 has the sum 9.0", "process 1 has the sum 9.0")


def test_large_outputs_ask_for_huge_pages():
    jobs.require(Path("/sys/kernel/mm/transparent_hugepage").is_dir(), "Linux has no huge pages")
    assert len(run("by-hand -n 2", "large_outputs").succeeded().lines("passed")) == 2


def test_a_process_stays_for_what_it_has_dispatched():
    assert len(run("by-hand -n 2", "last_result_is_dropped").succeeded().lines("passed")) == 2


def test_a_mesh_of_some_processes_may_compute_but_not_communicate():
    job = run("by-hand -n 3", "partial_mesh").succeeded()
    assert len(job.lines("collectives on the devices of processes [0, 1] alone")) == 2


@pytest.mark.parametrize(
    ("ranks", "step", "messages"),
    [
        (4, "groups_that_only_some_have", ["XLA cannot make a group", "at different collectives"]),
        (2, "float16", ["Unsupported primitive type for reduction: f16"]),
        (
            2,
            "mismatch",
            [
                "collective #1 differs",
                "rank 0 called all_reduce(float32, 3, sum)",
                "all_reduce(float32, 4, sum)",
            ],
        ),
        (2, "exception", ["rank 1 aborted the group: uncaught ValueError: no more data"]),
        (2, "early_exit", ["rank 1 has left after 1 collective"]),
        (2, "too_large", ["collective-permute has 4294967300 bytes"]),
        (2, "twice", ["call collshim.jax.initialize() once"]),
    ],
)
def test_errors(ranks, step, messages):
    assert not run(f"by-hand -n {ranks}", step).failed().says(*messages).lines("passed")


def test_several_devices_in_a_process_are_refused():
    job = run("by-hand -n 2", "collectives", JAX_NUM_CPU_DEVICES=2)
    # The two tracebacks may share a line.
    assert job.failed().output.count("these 2 processes have 4 CPU devices") == 2, job.output
