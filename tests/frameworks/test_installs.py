"""Installs from the sdist, the wheel and a git URL into new virtual environments. Needs build.

It tests the last commit. The environments borrow torch and scikit-learn from this one.
"""

import sys
import sysconfig
from pathlib import Path

import jobs
import pytest
import torch

SOURCES = {"sdist": "dist/*.tar.gz", "wheel": "dist/*.whl", "git": '"git+file://$PWD/checkout"'}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    build = 'git clone -q "$srcdir" checkout && python -m build --outdir dist checkout'
    jobs.run(build, cwd=folder, timeout=900).succeeded()
    return folder


@pytest.mark.parametrize("source", SOURCES)
def test_example_runs_without_the_checkout(source, release, tmp_path):
    venv = tmp_path / "venv"
    install = f'python -m venv "$venv" && "$venv/bin/pip" install {SOURCES[source]}'
    jobs.run(install, cwd=release, timeout=900, venv=venv).succeeded()
    packages = Path(sysconfig.get_path("purelib")).relative_to(sys.prefix)
    (venv / packages / "borrowed.pth").write_text(str(Path(torch.__file__).parents[1]))
    (tmp_path / "ddp_digits.py").write_bytes(
        (release / "checkout/examples/ddp_digits.py").read_bytes()
    )

    moved = (release / "checkout").rename(release / "moved")
    try:
        job = jobs.run(
            "venv/bin/collshim info && mpirun -n 2 venv/bin/python ddp_digits.py",
            cwd=tmp_path,
            timeout=900,
            COLLSHIM_CACHE_DIR=release / "cache",
        )
    finally:
        moved.rename(release / "checkout")
    job.succeeded().says("ranks: 2, backend: shm", "held-out digits")
