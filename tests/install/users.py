"""Fresh Python environments outside the checkout, and commands run in them by an ordinary user."""

import contextlib
import os
import re
import shutil
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

import jobs
import pytest

NO_MPI = "without-mpi as-user"
TWO_HOSTS = 'SLOTS=1 as-user env TMPDIR="$PWD/tmp" unshare --map-root-user two-hosts'
MPIS = ["Open MPI v4", "Open MPI v5", "MPICH", pytest.param("Intel(R) MPI", marks=jobs.needs_x86)]

# torch's symbols are made global, which is the worst case.
BOTH_GLOOS = """
import ctypes, numpy, torch, torch.distributed as dist, collshim
ctypes.CDLL(torch.__path__[0] + "/lib/libtorch_cpu.so", ctypes.RTLD_GLOBAL)
ours, theirs = numpy.ones(9), torch.ones(9)
with collshim.init(backend="gloo") as world:
    dist.init_process_group("gloo")
    world.all_reduce(ours)
    dist.all_reduce(theirs)
    print(f"sums {ours.sum()} {theirs.sum()}")
dist.destroy_process_group()
"""


def launcher_of(mpi):
    names = {"Open MPI v5": "openmpi", "MPICH": "mpich", "Intel(R) MPI": "impi"}
    return jobs.installed_mpi(names[mpi]) / "bin/mpiexec" if mpi in names else "mpirun.openmpi"


@dataclass
class Environment:
    folder: Path
    path: str  # of its commands

    def run(self, starter, command, *, timeout=300, **variables):
        """`starter` has the tests' PATH, and must lead through as-user."""
        return jobs.run(
            f'{starter} env PATH="$own_path" TMPDIR="$PWD/tmp" {command}',
            cwd=self.folder,
            timeout=timeout,
            own_path=self.path,
            SHOWN=f"{sys.base_prefix}:{sys.prefix}:{jobs.ROOT}",
            PIP_NO_CACHE_DIR=1,
            **variables,
        )

    def install(self, requirement, starter=NO_MPI, **variables):
        command = 'pip install "$requirement"'
        self.run(starter, command, timeout=900, requirement=requirement, **variables).succeeded()

    def trains(self, starter, launcher, backend, **variables):
        job = self.run(starter, f"{launcher} ddp_digits.py", **variables)
        job.succeeded().says(f"ranks: 2, backend: {backend}\n")
        right, held_out = re.search(r"(\d+) of (\d+) held-out", job.output).groups()
        assert int(right) > 0.88 * int(held_out)
        return job

    def trains_on_two_hosts(self, mpi):
        starter = f'{TWO_HOSTS} "$mpiexec" -n 2'
        settings = {"COLLSHIM_BACKEND": "mpi", "COLLSHIM_LOG": "info"}
        job = self.trains(starter, "python", "mpi", mpiexec=launcher_of(mpi), **settings)
        assert len(job.lines(f"MPI is {mpi}")) == 2, job.output

    def runs_both_gloos(self):
        place = {"COLLSHIM_RENDEZVOUS_DIR": self.folder / "meeting", "GLOO_SOCKET_IFNAME": "lo"}
        job = self.run("as-user by-hand -n 2", 'python -c "$script"', script=BOTH_GLOOS, **place)
        assert job.succeeded().output.count("sums 18.0 18.0") == 2


@contextlib.contextmanager
def fresh_environment(*, compiler):
    """It borrows torch and the rest from the tests' own, which spares several GB."""
    jobs.require(os.geteuid() == 0, "changing the user needs root")
    with tempfile.TemporaryDirectory() as name:  # pytest's folders are closed to other users
        folder = Path(name)
        jobs.run("python -m venv venv && mkdir tmp", cwd=folder).succeeded()
        [packages] = folder.glob("venv/lib/python*/site-packages")
        for entry in Path(sysconfig.get_path("purelib")).iterdir():
            link = packages / entry.name
            if not link.exists() and not re.match("collshim|__editable__", entry.name):
                link.symlink_to(entry)
        for example in "ddp_digits.py", "numpy_kmeans.py":
            shutil.copy(jobs.ROOT / "examples" / example, folder)
        jobs.run("chmod 755 . && chown -hR nobody .", cwd=folder).succeeded()
        yield Environment(folder, f"{folder}/venv/bin" + (":/usr/bin:/bin" if compiler else ""))
