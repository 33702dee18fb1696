"""Builds the plain MPI programs in mpi/ with each MPI, and runs them preloaded."""

import atexit
import functools
import re
import shlex
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import jobs
import pytest
from jobs import installed_mpi, needs_x86

SOURCES = Path(__file__).resolve().parent / "mpi"
RUN = "collshim run --mpi"

SYSTEM_MPIS = ["openmpi4", "mpich4"]
ALL_MPIS = [*SYSTEM_MPIS, "openmpi", "mpich", "standard", pytest.param("impi", marks=needs_x86)]


def prefix_of(mpi):
    return installed_mpi("mpich" if mpi == "standard" else mpi)


def compiler(mpi, fortran):
    if mpi in SYSTEM_MPIS:
        return f"{'mpif90' if fortran else 'mpicc'}.{mpi[:-1]}"
    prefix = shlex.quote(str(prefix_of(mpi)))
    wrapper = f"I_MPI_ROOT={prefix} {prefix}/bin/{'mpif90' if fortran else 'mpicc'}"
    if fortran:  # Intel's, whose wrapper knows neither Debian's gfortran nor its own library
        modules = f"{prefix}/include/mpi/gfortran/11.1.0"
        return f"{wrapper} -I{modules} -Wl,--no-as-needed,-rpath,{prefix}/lib -lmpi"
    return wrapper + (" -mpi-abi" if mpi == "standard" else "")


def launcher(mpi):
    if mpi in SYSTEM_MPIS:
        return f"mpiexec.{mpi[:-1]}"
    return shlex.quote(str(prefix_of(mpi) / "bin/mpiexec"))


@functools.cache
def build(source, mpi="openmpi4", flags=""):
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    wrapper = compiler(mpi, fortran=source.endswith(".F90"))
    command = f'{wrapper} -O1 -pthread -D_GNU_SOURCE "$source" {flags} -o program'
    jobs.run(command, cwd=folder, source=SOURCES / source).succeeded()
    return shlex.quote(f"{folder}/program")


def launch(mpi, ranks, hosts=1):
    """On two hosts the last rank is alone on the second."""
    start = f"{launcher(mpi)} -n {ranks}"
    return start if hosts == 1 else f"SLOTS={ranks - 1},1 two-hosts {start}"


def run(source, arguments="", *, mpi="openmpi4", ranks=2, hosts=1, flags="", **variables):
    command = f"{launch(mpi, ranks, hosts)} {RUN} --report {build(source, mpi, flags)} {arguments}"
    return jobs.run(command, timeout=120, **variables)


def report(job):
    """The calls of each routine that were "served", "checked" or "unchecked"."""
    calls = Counter()
    for routine, count, outcome in re.findall(r"^  MPI_(\w+) +(\d+)  (\w+)", job.output, re.M):
        calls[routine, outcome] += int(count)
    return calls


def routines(job, outcome):
    return {routine for routine, had in report(job) if had == outcome}
