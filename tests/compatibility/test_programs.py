"""The release's own tests, on today's library and package."""

import re

import jobs
import pytest

LIBRARIES = jobs.ROOT / "build/.libs"
SCENARIOS = (
    "table known-results pairwise dense messages requests threads nested-groups random:300 "
    "to-mpi-comm from-mpi-comm different-calls different-lists different-messages aborts"
)

# The tests that assert a fault, and what is done now.
MENDED = {
    "test_arrays.py::test_mpi_started_without_threads": "The backend runs at any thread level.",
    "test_package.py::test_carries_neither_mpi_nor_gloo": "The library links no MPI.",
    "test_package.py::test_missing_mpi": "It runs without one.",
    "test_package.py::test_second_mpi_is_refused": "It brings no MPI of its own to clash.",
    "test_package.py::test_adapter_that_cannot_be_built[variables0-apt install g++]": (
        "The advice needs no root."
    ),
}
# It wants a Work.wait() that times out to fail the group, where the call now stays pending as on
# Gloo. It must be left out, since its failure would end the job that runs the later checks.
MENDED_CHECK = "check_wait_timeout"


@pytest.mark.parametrize("backend", ["shm", "mpi", "shm+mpi"])
def test_c_program(built, backend):
    today = {"cwd": built, "LD_LIBRARY_PATH": LIBRARIES}
    jobs.run("ldd tests/worker/worker", **today).says(f"libcollshim.so.0 => {LIBRARIES}/")
    launch = f"{jobs.LAUNCHES[backend].format(ranks=3)} -x LD_LIBRARY_PATH"
    job = jobs.run(f"{launch} tests/worker/worker {SCENARIOS}", **today).succeeded()
    assert len(job.lines(" passed ")) == 3 * len(SCENARIOS.split()), job.output


def test_python_tests(sources):
    checks = sources / "tests/python/ranks/failures.py"
    checks.write_text(checks.read_text().replace(f"def {MENDED_CHECK}(", "def left_out("))
    command = "python -m pytest -q -rf --tb=short --numprocesses 3 --dist loadfile tests/python"
    job = jobs.run(command, cwd=sources, timeout=1800)
    failed = re.findall(r"^FAILED tests/python/(.*?)(?: - .*)?$", job.output, re.MULTILINE)
    assert sorted(failed) == sorted(MENDED), job.output
    assert re.search(rf"^{len(MENDED)} failed, \d+ passed in", job.output, re.MULTILINE), job.output
