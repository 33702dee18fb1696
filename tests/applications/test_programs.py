"""Real programs give the same results preloaded as on plain MPI."""

import programs
import pytest
from mpi_programs import RUN, launch, report

PROGRAMS = {
    "lammps": lambda: programs.lammps(5, 300),
    "petsc": lambda: programs.petsc(60, "-ksp_type cg -pc_type jacobi"),
    "petsc with hypre": lambda: programs.petsc(60, "-pc_type hypre"),
    "petsc with mumps": lambda: programs.petsc(
        60, "-ksp_type cg -pc_type cholesky -pc_factor_mat_solver_type mumps"
    ),
    "espresso": programs.espresso,
}


@pytest.mark.parametrize("hosts", [1, 2])
@pytest.mark.parametrize("name", PROGRAMS)
def test_results(name, hosts):
    start = launch("openmpi4", 4 if hosts == 1 else 3, hosts)
    _, plain = programs.run(start, PROGRAMS[name]())
    job, ours = programs.run(f"{start} {RUN} --report", PROGRAMS[name]())
    assert plain and ours == pytest.approx(plain, rel=1e-7, abs=1e-11)
    outcome = "served" if hosts == 1 else "checked"
    calls = sum(count for (_, had), count in report(job).items() if had == outcome)
    print(f"{name} on {hosts}: {calls} of {report(job).total()} calls {outcome}")
    assert calls > 0
