"""Holds this version to what 0.1.0 promised. Run it after scripts/test, in a clone with history."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))

import jobs

RELEASE_0_1_0 = "adc6445b1e82a7564fded7862c293a80dc015f54"


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = f'set -o pipefail; git -C "$srcdir" archive {RELEASE_0_1_0} | tar -x'
    jobs.run(command, cwd=folder).succeeded()
    return folder


@pytest.fixture(scope="session")
def built(sources):
    """The release's library, its benchmark, and the program that runs its tests' scenarios."""
    command = """
        autoreconf --install && ./configure CFLAGS=-O1 --without-gloo &&
        make -j "$(nproc)" tests/worker/worker bench/collshim-bench
    """
    jobs.run(command, cwd=sources, timeout=900).succeeded()
    return sources
