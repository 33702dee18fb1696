import shutil
from pathlib import Path

import jobs
import pytest

import collshim


@pytest.fixture(scope="session")
def adapter():
    """The compiled adapter, so that no job's deadline has to cover the compiler."""
    return jobs.run("python -m collshim.torch", timeout=900).succeeded().output.splitlines()[-1]


@pytest.fixture
def package_copy(tmp_path):
    """A copy that a test may change. Python finds it first when run in its folder."""
    package = Path(collshim.__file__).parent
    shutil.copytree(package, tmp_path / "collshim", ignore=shutil.ignore_patterns("adapters"))
    return tmp_path
