"""Times whole programs on two bound ranks, plain and preloaded in turns, start-up included."""

import statistics
import time

import programs

from collshim._library import NATIVE

TURNS = 9
MPIRUN = "OMPI_MCA_mpi_yield_when_idle=0 mpirun.openmpi --bind-to core -n 2"
CASES = {
    "LAMMPS, 500 atoms, 10,000 steps": programs.lammps(5, 10000),
    "LAMMPS, 32,000 atoms, 300 steps": programs.lammps(20, 300),
    "PETSc, GMRES(3), 100x100 grid": programs.petsc(100, "-pc_type jacobi -ksp_gmres_restart 3"),
    "PETSc, CG, 700x700 grid": programs.petsc(700, "-ksp_type cg -pc_type jacobi"),
    "Quantum ESPRESSO, silicon": programs.espresso(),
}


def seconds(launch, program):
    start = time.perf_counter()
    programs.run(launch, program)
    return time.perf_counter() - start


def turn(program, number):
    """Each goes first in every other turn."""
    launches = MPIRUN, f'{MPIRUN} "{NATIVE}/bin/collshim" run --mpi'
    order = -1 if number % 2 else 1
    return [seconds(launch, program) for launch in launches[::order]][::order]


for name, program in CASES.items():
    turns = [turn(program, number) for number in range(TURNS)]
    plain, ours = map(statistics.median, zip(*turns, strict=True))
    ratios = [theirs / mine for theirs, mine in turns]
    speedup = f"{statistics.median(ratios):.2f}x | {min(ratios):.2f} to {max(ratios):.2f}"
    print(f"| {name} | {plain:.2f} | {ours:.2f} | {speedup} |", flush=True)
