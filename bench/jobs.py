"""Starts collshim-bench under each MPI, and reads what it measured."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
RESULTS = BUILD / "results"
PEERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "collshim-dev/peers"
BENCH = BUILD / "bench/collshim-bench"
TORCH_BENCH = (sys.executable, ROOT / "bench/torch_collectives.py")
BENCH_FORMAT = 1
LAUNCH_SECONDS = 600

HEADLINE = ("all_reduce", "all_gather_into_tensor", "reduce_scatter_tensor", "broadcast")

# What Open MPI needs to start as root and without ssh. None of it changes its speed.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_plm": "isolated",
    "PRTE_MCA_plm_ssh_agent": "false",
}

Report = dict[str, Any]
Curve = dict[int, float]  # by size in bytes


@dataclass(frozen=True)
class Job:
    """A launcher and the settings to run it with."""

    launcher: tuple[str | Path, ...] = ("mpirun", "-n", "2", "--bind-to", "core")
    settings: dict[str, str] = field(default_factory=dict)

    def run(self, *command: str | Path) -> str:
        """Returns the job's output. A job that fails, as by a wrong result, ends this program."""
        words = [str(word) for word in ("timeout", LAUNCH_SECONDS, *self.launcher, *command)]
        environment = os.environ | OPEN_MPI | self.settings
        done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"this failed: {' '.join(words)}\n{done.stdout}{done.stderr}")
        return done.stdout

    def reports(self, launches: int, *command: str | Path) -> list[Report]:
        """Runs, several times over, a program that takes --json FILE and writes a report there."""
        if not BENCH.exists():
            sys.exit(f"{BENCH} is missing. Run scripts/demo to build it.")
        reports = []
        with tempfile.NamedTemporaryFile(suffix=".json") as file:
            for launch in range(launches):
                print(f"  launch {launch + 1} of {launches}", file=sys.stderr, flush=True)
                self.run(*command, "--json", file.name)
                reports.append(json.loads(Path(file.name).read_text()))
        if reports[0]["version"] != BENCH_FORMAT:
            sys.exit(f"cannot read reports of version {reports[0]['version']}")
        return reports


def curve(reports: list[Report], operation: str, value: Callable[[Report], float | None]) -> Curve:
    """At each size, the median over the launches of a value taken from the row's results."""
    samples: dict[int, list[float]] = {}
    for report in reports:
        for row in report["rows"]:
            sample = value(row["results"]) if row["operation"] == operation else None
            if sample is not None:
                samples.setdefault(row["bytes"], []).append(sample)
    return {size: statistics.median(values) for size, values in samples.items()}


def speedups(reports: list[Report], operation: str, rival: str = "mpi") -> Curve:
    """The rival's time over collshim's, where the rival was right. A ratio never spans two jobs."""

    def ratio(results: Report) -> float | None:
        if rival not in results or results[rival]["wrong"]:
            return None
        return float(results[rival]["median_us"] / results["collshim"]["median_us"])

    return curve(reports, operation, ratio)


def microseconds(reports: list[Report], operation: str, contender: str = "collshim") -> Curve:
    return curve(reports, operation, lambda results: results[contender]["median_us"])


def lowest(curves: Iterable[Curve]) -> Curve:
    """The speedup over the best rival at each size of the fullest curve.

    At any other size a slow rival may be the only one, which would flatter the mean.
    """
    rivals = list(curves)
    sizes = max(rivals, key=len)
    return {size: min(one[size] for one in rivals if size in one) for size in sizes}


def mean(values: Curve) -> float:
    return statistics.geometric_mean(values.values())


def size_name(size: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >= 1 << shift:
            return f"{size / (1 << shift):g} {unit}"
    return f"{size} B"


def positive(text: str) -> int:
    """An argument type."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)
