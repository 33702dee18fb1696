"""Times whole programs on two bound ranks, plain and preloaded in turns, start-up included."""

import statistics
import time

import programs

from collshim._library import NATIVE

TURNS = 5
MPIRUN = "OMPI_MCA_mpi_yield_when_idle=0 mpirun.openmpi --bind-to core -n 2"
CASES = {
    "LAMMPS, 500 atoms, 10,000 steps": programs.lammps(5, 10000),
    "LAMMPS, 32,000 atoms, 300 steps": programs.lammps(20, 300),
    "PETSc, GMRES, 30x30 grid, 100,000 steps": programs.petsc(
        30, "-pc_type jacobi -ksp_convergence_test skip -ksp_max_it 100000"
    ),
    "PETSc, CG, 700x700 grid": programs.petsc(700, "-ksp_type cg -pc_type jacobi"),
    "Quantum ESPRESSO, silicon": programs.espresso(),
}


def seconds(launch, program):
    start = time.perf_counter()
    programs.run(launch, program)
    return time.perf_counter() - start


for name, program in CASES.items():
    launches = MPIRUN, f'{MPIRUN} "{NATIVE}/bin/collshim" run --mpi'
    turns = [[seconds(launch, program) for launch in launches] for _ in range(TURNS)]
    plain, ours = map(statistics.median, zip(*turns, strict=True))
    print(f"| {name} | {plain:.2f} | {ours:.2f} | {plain / ours:.2f}x |", flush=True)
