"""Builds and installs collshim in each way that users do. `.ci/run` runs these tests."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))

import jobs


@pytest.fixture(scope="session")
def configure():
    jobs.run('autoreconf --install "$srcdir"').succeeded()

    def run(folder, arguments, **variables):
        command = f'"$srcdir/configure" CFLAGS=-O0 --without-gloo {arguments}'
        return jobs.run(command, cwd=folder, **variables)

    return run


@pytest.fixture(scope="session")
def install(configure, tmp_path_factory):
    """All share one build folder, where another MPI costs only a few files."""
    build = tmp_path_factory.mktemp("build")

    def run(arguments, **variables):
        prefix = tmp_path_factory.mktemp("prefix")
        configure(build, f'--prefix="$to" {arguments}', to=prefix, **variables).succeeded()
        # libtool does not notice that the prefix has changed.
        command = 'rm -f ./*.la && make -s -j "$(nproc)" install'
        jobs.run(command, cwd=build, timeout=900).succeeded()
        return prefix

    return run


@pytest.fixture(scope="session")
def prefix(install):
    """Built by MPICH's wrapper, on a machine whose default is Open MPI. Leave it unchanged."""
    return install("CC=mpicc.mpich")
