"""mpi_abi/ against the headers of real MPIs."""

import re

import jobs
import pytest
from jobs import installed_mpi, needs_x86


@pytest.mark.parametrize(
    ("abi", "mpi", "flags"),
    [
        ("open_mpi", None, "$(mpicc.openmpi --showme:compile)"),
        ("open_mpi", "openmpi", ""),
        ("mpich", None, "$(pkg-config --cflags-only-I mpich)"),
        ("mpich", "mpich", ""),
        pytest.param("mpich", "impi", "", marks=needs_x86),
        ("standard", "mpich", "-DMPI_ABI"),
    ],
)
def test_types_constants_and_routines_are_the_same(abi, mpi, flags, tmp_path):
    """A C compiler refuses a type or a routine that is declared again in another way."""
    ours = (jobs.ROOT / f"mpi_abi/{abi}.h").read_text()
    constants = re.findall(r"^#define (MPI_\w+) (.+)", ours, re.MULTILINE)
    assert len(constants) > 40
    lines = [
        "#include <mpi.h>",
        *re.findall(r"^typedef .*(?<!MPI_Status);", ours, re.MULTILINE),
        '#include "mpi_abi/routines.h"',
        '#include "mpi_abi/profiling.h"',
        *(f'_Static_assert(({name}) == ({value}), "{name}");' for name, value in constants),
    ]
    (tmp_path / "same.c").write_text("\n".join(lines))
    headers = installed_mpi(mpi) / "include" if mpi else tmp_path
    command = f'gcc -fsyntax-only -I"$srcdir" -I"$headers" {flags} same.c'
    jobs.run(command, cwd=tmp_path, headers=headers).succeeded()
