"""The files of scripts/wheel, for a user who has no root, no compiler and a read-only home."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import jobs
import mpi_programs
import pytest
from users import MPIS, NO_MPI, fresh_environment

GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*")


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    jobs.require(shutil.which("micromamba"), "scripts/wheel needs micromamba")
    folder = tmp_path_factory.mktemp("dist")
    jobs.run('"$srcdir/scripts/wheel" .', cwd=folder, timeout=1800).succeeded()
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    [file] = dist.glob("*.whl")
    return file


@pytest.fixture(scope="module")
def user(wheel):
    with fresh_environment(compiler=False) as environment:
        environment.install(shutil.copy(wheel, environment.folder))
        yield environment


def test_needs_only_glibc_and_shows_no_bundled_symbol(wheel, tmp_path):
    assert re.fullmatch(r"collshim-[\d.]+-py3-none-manylinux_2_28_\w+\.whl", wheel.name)
    zipfile.ZipFile(wheel).extractall(tmp_path)
    native = tmp_path / "collshim/_native"
    plugins = {"gloo", "mpi-openmpi", "mpi-mpich", "mpi-standard", "xla"}
    plugins |= {"pmpi", "pmpi-openmpi", "pmpi-mpich", "pmpi-standard"}
    assert {f"libcollshim-{name}.so" for name in plugins} < {f.name for f in native.glob("lib/*")}
    for file in [*native.glob("bin/*"), *native.glob("lib/*.so*")]:
        dynamic = jobs.run('objdump -p "$file"', file=file).succeeded().output
        for name in re.findall(r"NEEDED +(.*)", dynamic):
            assert GLIBC.fullmatch(name) or name == "libcollshim.so.0", f"{file} needs {name}"
        assert re.findall(r"R(?:UN)?PATH +(.*)", dynamic) == ["$ORIGIN/../lib"]
    symbols = jobs.run("nm -Dj --defined-only lib/*.so*", cwd=native).succeeded().output
    assert not re.search("^(_Z|hwloc)", symbols, re.MULTILINE)
    assert {"gloo", "hwloc"} < {file.name for file in tmp_path.glob("*.dist-info/licenses/*")}


def test_trains_under_torchrun_with_no_mpi(user):
    job = user.trains(NO_MPI, jobs.TORCHRUN, "shm")
    assert "compil" not in job.output


@pytest.mark.parametrize("mpi", MPIS)
def test_trains_on_two_hosts(user, mpi):
    user.trains_on_two_hosts(mpi)


def test_numpy_and_the_commands_span_nodes_under_srun_with_no_mpi(user):
    steps = "python numpy_kmeans.py && collshim doctor && collshim-bench -e 16"
    starter = "two-node-slurm without-mpi srun -N 2 --mpi=none as-user"
    job = user.run(starter, '/bin/sh -c "$steps"', steps=steps).succeeded()
    job.says("ranks: 2, points: 60000", "centres: [[-4.0, 0.0], [0.0, 4.0], [4.0, 0.0]]")
    job.says("h2 has rank 1", "is right on every rank", "# 2 ranks on gloo")


def test_serves_an_mpi_program(user):
    jobs.run(f"cp {mpi_programs.build('mismatch.c')} program", cwd=user.folder).succeeded()
    job = user.run("as-user mpirun.openmpi -n 2", "collshim run --mpi --report ./program allreduce")
    assert mpi_programs.report(job.succeeded()) == {("Allreduce", "served"): 2}


def test_serves_jax(user):
    shutil.copy(jobs.RANKS / "jax_job.py", user.folder)
    job = user.run(f"{NO_MPI} by-hand -n 2", "python jax_job.py collectives")
    assert len(job.succeeded().lines("passed")) == 2


def test_its_gloo_works_beside_torchs(user):
    user.runs_both_gloos()


def test_says_what_it_tried_then_finds_the_mpi_of_its_environment(wheel):
    with fresh_environment(compiler=False) as user:
        user.install(shutil.copy(wheel, user.folder))
        lib = user.folder / "venv/lib"
        tried = user.run(NO_MPI, "collshim info").succeeded()
        tried.says("MPI      none", "libmpi.so.40", f"{lib}, ", "hwloc    yes", "libgloo  yes")

        user.install("openmpi")
        user.path = "/nonexistent"  # as when the environment is not activated
        found = json.loads(user.run(NO_MPI, "venv/bin/collshim info --json").succeeded().output)
        assert Path(found["mpi_path"]) == lib / "libmpi.so.40"
        command = 'venv/bin/mpiexec -n 2 "$PWD/venv/bin/collshim-bench" -e 16'
        job = user.run(NO_MPI, command, COLLSHIM_BACKEND="mpi")
        job.succeeded().says("# 2 ranks on mpi", "# mpi: Open MPI v5")


def test_sdist_needs_no_mpi_no_hwloc_and_no_autotools(dist):
    [sdist] = dist.glob("*.tar.gz")
    with fresh_environment(compiler=True) as user:
        for tool in "autoreconf", "autoconf", "automake", "aclocal", "pkg-config", "mpicc":
            (user.folder / "venv/bin" / tool).symlink_to("/bin/false")
        user.install(shutil.copy(sdist, user.folder), CFLAGS="-O0")
        job = user.run("as-user mpiexec.mpich -n 2", "collshim doctor", COLLSHIM_BACKEND="mpi")
        job.succeeded().says("MPICH", "is right on every rank", "this build lacks it")
        job = user.run(f"{NO_MPI} by-hand -n 2", "python numpy_kmeans.py")
        job.succeeded().says("centres: [[-4.0, 0.0], [0.0, 4.0], [4.0, 0.0]]")
