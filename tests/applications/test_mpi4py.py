"""mpi4py's own tests of collectives, from the sdist of the version that is installed."""

import re
from importlib.metadata import version

import jobs
import pytest
from mpi_programs import RUN, launch, prefix_of, report


@pytest.fixture(scope="module")
def tests(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpi4py")
    fetch = f"pip download --no-deps --no-binary mpi4py mpi4py=={version('mpi4py')}"
    jobs.run(
        f"{fetch} && tar xf *.tar.gz --strip-components 1", cwd=folder, timeout=900
    ).succeeded()
    return folder / "test"


@pytest.mark.parametrize(("mpi", "ranks"), [("openmpi4", 3), ("openmpi", 2), ("mpich", 2)])
def test_collectives(tests, mpi, ranks):
    folder = "" if mpi == "openmpi4" else prefix_of(mpi) / "lib"
    command = f"{launch(mpi, ranks)} {RUN} --report python main.py -i test_cco_"
    job = jobs.run(command, cwd=tests, timeout=1500, LD_LIBRARY_PATH=folder).succeeded()
    counts = re.findall(r"Ran (\d+) tests", job.output)
    served = sum(count for (_, had), count in report(job).items() if had == "served")
    print(f"{mpi}: {counts[0]} tests, {job.lines('OK')[0]}, {served} calls served")
    assert len(counts) == ranks and int(counts[0]) > 500 and served > 10000
