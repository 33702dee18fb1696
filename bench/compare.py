#!/usr/bin/env python3
"""Times collshim against its peers on two ranks, and writes JSON and a plot to build/results.

Each peer shares a job with collshim, and is fetched on first use. Naming some jobs measures those
again, and keeps the earlier results of the others. Needs matplotlib, and for Gloo the collshim
package with torch.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import jobs
from jobs import BENCH, BUILD, HEADLINE, PEERS, RESULTS, ROOT, Curve, Job, Report

OPERATIONS = (*HEADLINE, "reduce", "gather", "scatter", "all_to_all_single", "barrier", "send")
RESULTS_FILE = RESULTS / "compare.json"
PLUGINS = BUILD / "peers"
MPICH_BENCH = PLUGINS / "mpich/bench/collshim-bench"
SWEEP = (*OPERATIONS, "--run_cycles", "5")


@dataclass(frozen=True)
class Match:
    """One job, and the names to show for the rivals in it."""

    job: Job
    command: tuple[str | Path, ...]
    rivals: dict[str, str]
    fetched: bool = True


def from_peer(name: str, *options: str, **settings: str) -> Job:
    prefix = PEERS / name
    launcher = (prefix / "bin/mpiexec", "-n", "2", *options)
    return Job(launcher, {"LD_LIBRARY_PATH": str(prefix / "lib"), **settings})


MATCHES = {
    "system": Match(
        Job(), (BENCH, *SWEEP, "--against", "mpi,floor"), {"mpi": "Open MPI 4.1"}, fetched=False
    ),
    "openmpi5": Match(
        from_peer("openmpi5", "--bind-to", "core"),
        (BENCH, *SWEEP, "--against", f"mpi,{PLUGINS}/ucc.so"),
        {"mpi": "Open MPI 5", "ucc": "UCC"},
    ),
    "mpich": Match(from_peer("mpich", "-bind-to", "core"), (MPICH_BENCH, *SWEEP), {"mpi": "MPICH"}),
    # oneCCL's worker threads each want a core of their own; with none to spare it runs without.
    "oneccl": Match(
        from_peer(
            "oneccl",
            I_MPI_ROOT=str(PEERS / "oneccl"),
            I_MPI_FABRICS="shm",
            CCL_ROOT=str(PEERS / "oneccl"),
            CCL_ATL_TRANSPORT="mpi",
            CCL_WORKER_OFFLOAD="0",
        ),
        (MPICH_BENCH, *SWEEP, "--against", f"mpi,{PLUGINS}/oneccl.so"),
        {"mpi": "Intel MPI", "oneccl": "oneCCL"},
    ),
    "gloo": Match(Job(), jobs.TORCH_BENCH, {"gloo": "Gloo, in PyTorch"}, fetched=False),
}


def load_results() -> dict[str, list[Report]]:
    """The reports of each job that has been measured."""
    return json.loads(RESULTS_FILE.read_text())["jobs"] if RESULTS_FILE.exists() else {}


def speedups_by_peer(results: dict[str, list[Report]], operation: str) -> dict[str, Curve]:
    return {
        label: jobs.speedups(results[name], operation, rival)
        for name, match in MATCHES.items()
        if name in results
        for rival, label in match.rivals.items()
    }


def measure(name: str, launches: int) -> None:
    match = MATCHES[name]
    print(f"Against {' and '.join(match.rivals.values())}", file=sys.stderr)
    if match.fetched and subprocess.call([ROOT / "bench/peers/install", name]) != 0:
        sys.exit(f"could not install {name}")
    results = load_results() | {name: match.job.reports(launches, *match.command)}
    RESULTS.mkdir(exist_ok=True)
    RESULTS_FILE.write_text(
        json.dumps({"format": "collshim-compare", "version": 1, "jobs": results})
    )


def print_table(results: dict[str, list[Report]]) -> None:
    """Geometric means of the speedup, in Markdown."""
    labels = [*speedups_by_peer(results, OPERATIONS[0]), "Best at each size"]
    print("| Operation |", " | ".join(labels), "|\n|---|" + "--:|" * len(labels))
    for operation in OPERATIONS:
        curves = list(speedups_by_peer(results, operation).values())
        cells = [f"{jobs.mean(c):.2f}" if c else "" for c in (*curves, jobs.lowest(curves))]
        print(f"| {operation} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(MATCHES)} (all)")
    parser.add_argument("--launches", type=jobs.positive, default=3, help="of each job (3)")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(MATCHES):
        parser.error(f"unknown job {unknown.pop()!r}; the choices are {', '.join(MATCHES)}")
    try:
        import plot
    except ImportError as error:
        sys.exit(f"{error}: pip install matplotlib")

    for name in arguments.jobs or MATCHES:
        measure(name, arguments.launches)
    results = load_results()
    print_table(results)
    picture = RESULTS / "compare.svg"
    plot.draw({operation: speedups_by_peer(results, operation) for operation in HEADLINE}, picture)
    print(f"Wrote {RESULTS_FILE} and {picture}", file=sys.stderr)


if __name__ == "__main__":
    main()
