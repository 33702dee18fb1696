"""Starts jobs under real launchers, with a deadline, and reads what their ranks report."""

import ast
import contextlib
import functools
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RANKS = Path(__file__).resolve().parent / "ranks"
SITE = RANKS.with_name("site")
STOCK_PYTHON = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}  # for tests of how a rank exits
PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin:/sbin"
LAUNCH_VARIABLE = re.compile(
    r"RANK$|WORLD_SIZE$|LOCAL_|MASTER_|SLURM_|PMIX?_|GLOO_|COLLSHIM_(?!CACHE_DIR)"
)
NEEDS_ROOT = {
    "odd-networks": "ip",
    "two-hosts": "ip",
    "with-slurm": "slurmctld",
    "small-shm": "unshare",
    "without-mpi": "unshare",
}
needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="Intel MPI is for x86-64")

TORCHRUN = "python -m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"

# The same script on each backend. `gloo` is torch's own.
LAUNCHES = {
    "shm": "mpirun -n {ranks}",
    "mpi": "COLLSHIM_BACKEND=mpi mpirun -n {ranks}",
    "gloo": "COLLSHIM_BACKEND=gloo by-hand -n {ranks}",
    "shm+mpi": "SLOTS=2,1 two-hosts mpirun -n {ranks}",
    "shm+gloo": "SLOTS=2,1 two-hosts by-hand -n {ranks}",
}


@dataclass
class Job:
    status: int
    output: str

    def succeeded(self):
        assert self.status == 0, self.output
        return self

    def failed(self):
        assert self.status != 0, self.output
        return self

    def says(self, *texts):
        for text in texts:
            assert text in self.output, self.output
        return self

    def lines(self, prefix):
        return sorted(re.findall(rf"{re.escape(prefix)}.*", self.output))


def environment(**extra):
    kept = {name: value for name, value in os.environ.items() if not LAUNCH_VARIABLE.match(name)}
    ours = {"srcdir": str(ROOT), "ranks": str(RANKS), "PATH": PATH, "OMP_NUM_THREADS": "1"}
    ours["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SITE), kept.get("PYTHONPATH")]))
    return kept | ours | {name: str(value) for name, value in extra.items()}


@functools.cache
def has_namespaces():
    return run("unshare --net --mount true").status == 0


def require(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def installed_mpi(name):
    prefix = Path(sys.prefix, name)
    require(prefix.is_dir(), f"this needs the MPI that scripts/test puts in {prefix}")
    return prefix


def require_cluster(command):
    for starter, program in NEEDS_ROOT.items():
        if starter in command:
            present = has_namespaces() and shutil.which(program, path=PATH)
            require(present, f"{starter} needs root and {program}")


def run(command, *, timeout=180, cwd=None, **variables):
    """Runs a bash command, in which $ranks is the folder of rank scripts and $srcdir the root."""
    require_cluster(command)
    process = subprocess.Popen(
        ["bash", "-c", f'. "$srcdir/tests/support/environment.sh"\n{command}'],
        env=environment(**variables),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    )
    try:
        output, _ = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        fail_hung(process)
    return Job(process.returncode, output)


def mpirun_each(commands):
    """A command for each rank. Debian 13's mpirun crashes on its own form for this, with colons."""
    cases = "".join(f"{rank}) exec {command};; " for rank, command in enumerate(commands))
    return f"mpirun -n {len(commands)} sh -c {shlex.quote(f'case $PMIX_RANK in {cases}esac')}"


@functools.cache
def system_open_mpi():
    """As it names itself: "Open MPI v4.1.4"."""
    return re.search(r"Open MPI v[\d.]+", run("ompi_info --version").output)[0]


def fail_hung(process):
    output = ""
    for ending in (signal.SIGTERM, signal.SIGKILL):  # mpirun needs time to end its ranks
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, ending)
            output, _ = process.communicate(timeout=10)
    pytest.fail(f"the job hung:\n{output}")


def checks_in(script):
    """The names of a rank script's checks, found without importing torch."""
    functions = ast.parse((RANKS / script).read_text()).body
    names = (function.name for function in functions if isinstance(function, ast.FunctionDef))
    return [name.removeprefix("check_") for name in names if name.startswith("check_")]


@functools.cache
def run_checks(script, backend, ranks):
    try:
        with tempfile.TemporaryDirectory() as scratch:
            launch = LAUNCHES[backend].format(ranks=ranks)
            return run(f'{launch} python "$ranks/{script}"', SCRATCH=scratch)
    except pytest.fail.Exception as failure:  # or every check would wait for it again
        return Job(-1, str(failure))


def assert_check_passed(script, check, backend, ranks):
    """One job runs all of a script's checks, since starting ranks costs more than checking."""
    job = run_checks(script, backend, ranks)
    assert job.output.count(f"passed {check} on {backend};") == ranks, job.output
    if check == checks_in(script)[-1]:
        job.succeeded()
