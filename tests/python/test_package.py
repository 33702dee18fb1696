"""The installed package: its commands, and what it says when parts lack."""

import json
import re
from pathlib import Path

import jobs

import collshim
from collshim import _abi

PACKAGE = Path(collshim.__file__).parent


def test_commands():
    assert json.loads(jobs.run("collshim info --json").succeeded().output)
    jobs.run("mpirun -n 2 collshim-bench all_reduce -b 16 -e 16").succeeded().says("float32")


def test_structures_match_the_header(tmp_path):
    lines = ["#include <collshim.h>"]
    for structure in _abi.Sized.__subclasses__():
        name = "collshim" + re.sub("[A-Z]", r"_\g<0>", structure.__name__).lower()
        for field, *_ in structure._fields_:
            place = getattr(structure, field)
            same_place = f"offsetof({name}, {field}) == {place.offset}"
            same_size = f"sizeof(({name} *)0)->{field} == {place.size}"
            lines.append(f'_Static_assert({same_place} && {same_size}, "{name}.{field}");')
    assert len(lines) > 20
    (tmp_path / "fields.c").write_text("\n".join(lines))
    jobs.run('cc -fsyntax-only -I"$srcdir/include" fields.c', cwd=tmp_path).succeeded()


def test_carries_neither_mpi_nor_gloo():
    assert not list(PACKAGE.rglob("libmpi*"))
    linked = jobs.run('ldd "$native"/lib/*.so.0', native=PACKAGE / "_native").succeeded()
    assert "libgloo" not in linked.says("libhwloc").output
    assert "libmpi" not in linked.output


def test_missing_mpi(package_copy):
    library = package_copy / "collshim/_native/lib/libcollshim.so.0"
    library.write_bytes(re.sub(rb"(libmpi\w*)\.so\.", rb"\1.no.", library.read_bytes()))
    jobs.run("python -m collshim info", cwd=package_copy).succeeded().says("MPI      none")
    script = "import collshim; collshim.init().barrier(); collshim.init(backend='mpi')"
    job = jobs.run('python -c "$script"', cwd=package_copy, script=script)
    job.failed().says("the mpi backend needs an MPI library")


def test_second_mpi_is_refused(tmp_path):
    script = "import collshim, ctypes, mpi4py.MPI; ctypes.CDLL('./libmpi.so.12'); collshim.init()"
    build = "echo 'int PMPI_Initialized;' | cc -shared -x c - -o libmpi.so.12"
    job = jobs.run(f'{build} && python -c "$script"', cwd=tmp_path, script=script)
    job.failed().says("two MPI libraries", f"{tmp_path}/libmpi.so.12")
