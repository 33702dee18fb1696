import jobs
import pytest


@pytest.fixture(scope="session")
def adapter():
    """The compiled adapter, so that no job's deadline has to cover the compiler."""
    return jobs.run("python -m collshim.torch", timeout=900).succeeded().output.splitlines()[-1]
