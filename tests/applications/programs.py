"""Debian's builds of real MPI programs: a command for each, and the numbers in its output."""

import functools
import re
import tempfile
from pathlib import Path

import jobs

HERE = Path(__file__).resolve().parent
SCRATCH = tempfile.TemporaryDirectory()
NUMBER = r"-?\d+(?:\.\d*)?(?:e[-+]\d+)?"


@functools.cache
def laplacian():
    """PETSc's own example, which solves Laplace's equation on a grid."""
    source = "/usr/share/petsc/*/share/petsc/examples/src/ksp/ksp/tutorials/ex2.c"
    command = f"mpicc.openmpi -O2 {source} $(pkg-config --cflags --libs petsc) -o ex2"
    jobs.run(command, cwd=SCRATCH.name).succeeded()
    return "./ex2"


def lammps(cells, steps):
    command = f'lmp -log none -var cells {cells} -var steps {steps} -in "{HERE}/lammps.in"'
    return command, rf"^ *\d+00(?: +{NUMBER}){{4}} *$"


def petsc(side, options):
    return f"{laplacian()} -m {side} -n {side} {options}", r"^Norm of error .*"


def espresso():
    return f'pw.x -in "{HERE}/espresso.in"', r"^! +total energy .*|number of k points=.*"


def run(launch, program):
    command, results = program
    job = jobs.run(f"{launch} {command}", cwd=SCRATCH.name, timeout=600, OPENBLAS_NUM_THREADS=1)
    lines = re.findall(results, job.succeeded().output, re.MULTILINE)
    return job, [float(number) for line in lines for number in re.findall(NUMBER, line)]
