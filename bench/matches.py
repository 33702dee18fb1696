"""The jobs of the comparison: who meets collshim in each, and how it is launched."""

import os
import platform
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from jobs import BENCH, BUILD, HEADLINE, PEERS, ROOT, Failure, Job, Report

ROOTED = ("broadcast", "reduce", "gather", "scatter")
COLLECTIVES = (*HEADLINE, *ROOTED[1:], "all_to_all_single", "barrier")
OPERATIONS = (*COLLECTIVES, "send")
PLUGINS = BUILD / "peers"
DEEPSPEED_BENCH = (sys.executable, ROOT / "bench/torch_deepspeed.py")
TWO_HOSTS = (ROOT / "tests/cluster/two-hosts", "mpirun", "-n", "4")
LINK_MEGABITS = 400
EAGER_BYTES = 4096  # for each rank; in larger calls an eager group waits as any other does

Command = tuple[str | Path, ...]


def cores() -> list[str]:
    """For each hardware thread that this process may use, the name of its core."""
    folder = Path("/sys/devices/system/cpu")
    files = (folder / f"cpu{cpu}/topology/thread_siblings_list" for cpu in os.sched_getaffinity(0))
    return [file.read_text() for file in files]


@dataclass(frozen=True)
class Shape:
    ranks: int = 2
    threads: int = 1  # of each rank
    cores: int = field(default_factory=lambda: len(set(cores())))

    def is_crowded(self) -> bool:
        return self.ranks * self.threads > self.cores

    def __str__(self) -> str:
        return f"{self.ranks} ranks of {self.threads} thread{'s' * (self.threads > 1)}"


@dataclass(frozen=True)
class Match:
    """One launcher, and the commands that it runs, by the ending of their names in the results."""

    job: Job
    commands: dict[str, Command]
    obstacle: Callable[[], str] = str  # why this machine cannot run it, or ""

    def measure(self, name: str, launches: int) -> dict[str, list[Report]]:
        runs = self.commands.items()
        return {name + ending: self.job.reports(launches, *command) for ending, command in runs}


def install(peer: str) -> str:
    environment = os.environ | {"PYTHON": sys.executable}
    if subprocess.call([ROOT / "bench/peers/install", peer], env=environment) != 0:
        raise Failure(f"bench/peers/install {peer} failed")
    return ""


def install_oneccl() -> str:
    return install("oneccl") if platform.machine() == "x86_64" else "it is built for x86-64 alone"


def install_deepspeed(ranks: int) -> str:
    install("deepspeed")
    return Job(()).run(*DEEPSPEED_BENCH, "--check", str(ranks)).partition("cannot run: ")[2].strip()


def without_namespaces() -> str:
    probe = subprocess.run(
        ["unshare", "--net", "--mount", "true"], capture_output=True, check=False
    )
    return "simulated hosts need root" if probe.returncode else ""


def open_mpi(shape: Shape) -> Job:
    """Each rank gets cores of its own, if there are enough."""
    start = ("mpirun", "-n", str(shape.ranks))
    settings = {"OMP_NUM_THREADS": str(shape.threads), "COLLSHIM_THREADS": str(shape.threads)}
    if shape.is_crowded():
        settings |= {"OMPI_MCA_mpi_yield_when_idle": "1", "OMP_WAIT_POLICY": "passive"}
        return Job((*start, "--oversubscribe", "--bind-to", "none"), settings)
    return Job((*start, "--map-by", f"slot:PE={shape.threads}", "--bind-to", "core"), settings)


def fetched(name: str, shape: Shape, *options: str, **settings: str) -> Job:
    launcher = (PEERS / name / "bin/mpiexec", "-n", str(shape.ranks), *options)
    libraries = {"LD_LIBRARY_PATH": str(PEERS / name / "lib")}
    return Job(launcher, open_mpi(shape).settings | libraries | settings)


def intel_mpi(shape: Shape) -> Job:
    hardware_threads = shape.threads * len(cores()) // shape.cores
    return fetched(
        "oneccl",
        shape,
        I_MPI_ROOT=str(PEERS / "oneccl"),
        I_MPI_FABRICS="shm",
        I_MPI_PIN=str(int(not shape.is_crowded())),
        I_MPI_PIN_DOMAIN=f"{hardware_threads}:compact",
        I_MPI_PIN_ORDER="compact",
        CCL_ROOT=str(PEERS / "oneccl"),
        CCL_ATL_TRANSPORT="mpi",
        CCL_WORKER_OFFLOAD="0",  # its worker threads would each want a core of their own
    )


def matches(shape: Shape, largest: int) -> dict[str, Match]:
    def sweeps(rivals: str) -> dict[str, Command]:
        common = (BENCH, "--run_cycles", "5", "--against", rivals)
        eager = (*common, *ROOTED, "--eager", "-e", str(min(EAGER_BYTES * shape.ranks, largest)))
        return {
            "": (*common, *OPERATIONS, "-e", str(largest)),
            "-eager": eager,
            "-fixed-root": (*eager, "-r", "0"),
        }

    def unless_crowded(prepare: Callable[[], str]) -> Callable[[], str]:
        spins = "it spins while it waits, and there are more ranks than cores"
        return lambda: spins if shape.ranks > shape.cores else prepare()

    system = open_mpi(shape)
    hydra_binding = "none" if shape.is_crowded() else f"core:{shape.threads}"
    single = (BENCH, *HEADLINE, "-b", str(min(1 << 20, largest)), "-e", str(largest))
    over_link = (BENCH, "-b", "4M", "-e", "4M", "-N", "5", "--against", "mpi,link")
    return {
        "system": Match(system, sweeps("mpi,floor")),
        "openmpi5": Match(
            fetched("openmpi5", shape, *map(str, system.launcher[3:])),
            sweeps(f"mpi,{PLUGINS}/ucc.so"),
            lambda: install("openmpi5"),
        ),
        "mpich": Match(
            fetched("mpich", shape, "-bind-to", hydra_binding),
            sweeps("mpi"),
            unless_crowded(lambda: install("mpich")),
        ),
        "oneccl": Match(
            intel_mpi(shape),
            sweeps(f"mpi,{PLUGINS}/oneccl.so"),
            unless_crowded(install_oneccl),
        ),
        "gloo": Match(system, {"": (sys.executable, ROOT / "bench/torch_collectives.py")}),
        "deepspeed": Match(
            system, {"": DEEPSPEED_BENCH}, unless_crowded(lambda: install_deepspeed(shape.ranks))
        ),
        "single": Match(system, {"": (*single, "--against", "single")}),
        "slow-link": Match(
            Job(TWO_HOSTS, {"RATE": f"{LINK_MEGABITS}mbit"}), {"": over_link}, without_namespaces
        ),
        "fast-link": Match(
            Job(TWO_HOSTS),
            {"": (BENCH, *COLLECTIVES, "-b", "64", "-e", "16M", "-N", "5")},
            without_namespaces,
        ),
    }


def usual(shape: Shape) -> list[str]:
    """The jobs that run when none is named. The two hosts have 2 ranks each, whatever the shape."""
    names = ["system", "openmpi5", "mpich", "oneccl", "gloo", "deepspeed"]
    if shape.threads > 1:
        return [*names, "single"]
    return [*names, "slow-link", "fast-link"] if shape.ranks == 2 else names
