"""Which MPI is found with nothing set. The system has Open MPI and MPICH all along."""

import json
import shutil

import jobs
import pytest
from jobs import installed_mpi, needs_x86


def info(**variables):
    return json.loads(jobs.run("collshim info --json", **variables).succeeded().output)


def doctor(launcher, **variables):
    job = jobs.run(f"{launcher} -n 2 collshim doctor", COLLSHIM_BACKEND="mpi", **variables)
    return job.succeeded().says("is right on every rank")


def test_the_systems():
    found = info()
    assert (found["mpi_abi"], found["mpi_reason"]) == ("openmpi", "the dynamic linker found it")


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("PATH", "{}/bin:" + jobs.PATH, "/bin/mpiexec, which is on PATH"),
        ("LD_LIBRARY_PATH", "/nonexistent::{}/lib", "its folder is on LD_LIBRARY_PATH"),
        ("CONDA_PREFIX", "{}", "it is in $CONDA_PREFIX"),
    ],
)
def test_a_modules_comes_before_the_systems(variable, value, reason):
    mpich = installed_mpi("mpich")
    found = info(**{variable: value.format(mpich)})
    assert (found["mpi_path"], found["mpi_abi"]) == (f"{mpich}/lib/libmpi.so.12", "mpich")
    assert found["mpi_reason"].endswith(reason)


@pytest.mark.parametrize("name", ["openmpi", "mpich", pytest.param("impi", marks=needs_x86)])
def test_the_launchers_own_comes_first(name):
    mpi = installed_mpi(name)
    job = doctor('"$mpi/bin/mpiexec"', mpi=mpi, CONDA_PREFIX=installed_mpi("mpich"))
    job.says(f"from {mpi}/lib/libmpi.so.", f"it goes with the launcher, {mpi}/bin/")


def test_the_systems_launcher_takes_the_systems_beside_a_module(tmp_path):
    module = installed_mpi("openmpi")
    libraries = module / "lib"
    if not jobs.system_open_mpi().startswith("Open MPI v4"):  # all but libmpi would clash with it
        (tmp_path / "libmpi.so.40").symlink_to(libraries / "libmpi.so.40")
        libraries = tmp_path
    loaded = {"PATH": f"{module}/bin:{jobs.PATH}", "LD_LIBRARY_PATH": libraries}
    doctor("/usr/bin/mpirun.openmpi", **loaded).says(jobs.system_open_mpi())


def test_no_other_stands_in_for_a_launchers_own_that_does_not_load(tmp_path):
    shutil.copytree(installed_mpi("mpich") / "bin", tmp_path / "bin", symlinks=True)
    shutil.copytree(installed_mpi("mpich") / "lib/mpich", tmp_path / "lib/mpich")
    (tmp_path / "lib/libmpi.so.12").write_text("no library")
    job = jobs.run("bin/mpiexec -n 2 collshim doctor", cwd=tmp_path, COLLSHIM_BACKEND="mpi")
    job.failed().says(f"{tmp_path}/lib/libmpi.so.12: file too short; no other can stand in")


@pytest.mark.parametrize(("folder", "mode"), [("scripts", 0o755), ("bin", 0o1777)])
def test_a_wrapper_script_does_not_lead_to_a_strangers_folder(folder, mode, tmp_path):
    (tmp_path / "lib").symlink_to(installed_mpi("mpich") / "lib")
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "mpirun").touch(0o755)
    tmp_path.chmod(mode)
    assert info(PATH=f"{tmp_path / folder}:{jobs.PATH}")["mpi"].startswith(jobs.system_open_mpi())


def test_a_program_with_no_launcher_may_import_mpi4py_later():
    script = "import collshim; print('ranks', collshim.init().to_mpi_comm().allreduce(1))"
    jobs.run('python -c "$script"', script=script).succeeded().says("ranks 1")


def test_srun_passes_over_one_that_it_cannot_start():
    path = f"{installed_mpi('mpich')}/bin:{jobs.PATH}"
    doctor("with-slurm srun --mpi=pmix", PATH=path).says(jobs.system_open_mpi())
    doctor("with-slurm srun --mpi=pmi2", PATH=path).says("MPICH Version: 5")


def test_what_was_tried_is_told(tmp_path):
    (tmp_path / "libmpi.so.12").write_text("no library")
    for command in "collshim info", "collshim doctor":
        job = jobs.run(f"without-mpi {command}", LD_LIBRARY_PATH=tmp_path).succeeded()
        job.says(f"{tmp_path}/libmpi.so.12: file too short", "libmpi_abi.so.1", f"in {tmp_path}, ")
