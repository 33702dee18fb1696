"""Which MPI configure takes, and which the result finds at run time."""

import json
import re
from pathlib import Path

import jobs
import pytest
from jobs import installed_mpi, needs_x86


def info(prefix, **variables):
    job = jobs.run('"$to/bin/collshim" info --json', to=prefix, **variables)
    return json.loads(job.succeeded().output)


def doctor(prefix, launcher):
    command = f'COLLSHIM_BACKEND=mpi {launcher} -n 2 "$to/bin/collshim" doctor'
    return jobs.run(command, to=prefix).succeeded().says("is right on every rank")


def libraries(job):
    listed = re.search(r"^configure: MPI: (.*)", job.succeeded().output, re.MULTILINE)[1]
    return [Path(path) for path in listed.split(":")]


def test_mpichs_wrapper_as_cc_gives_mpich_throughout(prefix):
    assert info(prefix)["mpi"].startswith("MPICH")
    doctor(prefix, "mpiexec.mpich").says("MPICH")
    bench = 'mpiexec.mpich -n 2 "$to/bin/collshim-bench" -e 16'
    jobs.run(bench, to=prefix).succeeded().says("# mpi: MPICH", "Speedup over mpi")


def test_a_module_comes_before_a_configured_mpi_of_the_system(prefix):
    path = f"{installed_mpi('openmpi')}/bin:{jobs.PATH}"
    assert info(prefix, PATH=path)["mpi"].startswith("Open MPI v5")


def test_links_no_mpi_so_that_it_serves_the_other_too(prefix):
    linked = jobs.run('ldd "$to"/bin/* "$to"/lib/*.so', to=prefix).succeeded()
    assert "libmpi" not in linked.output
    doctor(prefix, "mpirun.openmpi").says("Open MPI")


@needs_x86
def test_mpi_with_no_pc_file_is_found_by_its_wrapper_and_again_at_run_time(install):
    intel = installed_mpi("impi")
    assert not list(intel.rglob("*mpi*.pc"))
    prefix = install("", I_MPI_ROOT=intel, PATH=f"{intel}/bin:{jobs.PATH}")  # as its module does
    found = info(prefix)
    assert found["mpi"].startswith("Intel(R) MPI")
    assert found["mpi_path"] == f"{intel}/lib/libmpi.so.12"
    assert found["mpi_reason"] == "collshim was configured with it"
    doctor(prefix, "with-slurm srun --mpi=pmix").says("Intel(R) MPI")


def test_wrappers_prefixes_and_modules_are_taken_in_order(configure, tmp_path):
    open_mpi, mpich = installed_mpi("openmpi"), installed_mpi("mpich")
    job = configure(
        tmp_path,
        '--with-mpi="$open_mpi,mpich,mpicc.mpich,openmpi" CC="mpicc.openmpi -g" CXX=mpicxx.openmpi',
        open_mpi=open_mpi,
        MPICC=mpich / "bin/mpicc_abi",
    )
    first, *system, last = libraries(job)
    assert (first, last) == (open_mpi / "lib/libmpi.so.40", mpich / "lib/libmpi_abi.so.1")
    assert [path.name for path in system] == ["libmpich.so.12", "libmpi.so.40"]
    job.says("CC is an MPI's wrapper around gcc -g", "CXX is an MPI's wrapper around g++")


@pytest.mark.parametrize("arguments", ["--without-mpi MPICC=mpicc", "PKG_CONFIG=false"])
def test_no_mpi(arguments, configure, tmp_path):
    for name in "mpicc", "mpicc.mpich", "mpiicx", "mpiicc":
        (tmp_path / name).symlink_to("/bin/false")
    job = configure(tmp_path, arguments, PATH=f"{tmp_path}:{jobs.PATH}")
    job.succeeded().says("MPI: whichever is found at run time")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("MPICC=no-mpicc", "no-mpicc is no MPI's compiler wrapper"),
        ("MPI_LIBS=-lno-mpi", "MPI_LIBS does not lead to a shared MPI library"),
        ("MPICC=gcc", "gcc does not lead to a shared MPI library"),
        ("--with-gloo CXX=false", "libgloo needs a C++ compiler"),
    ],
)
def test_what_is_not_there_is_named_with_no_need_of_root(arguments, message, configure, tmp_path):
    job = configure(tmp_path, arguments).failed().says(message)
    assert not re.search(r"\b(apt|sudo|root)\b", job.output.splitlines()[-1])
