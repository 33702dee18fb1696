#!/usr/bin/env python3
"""Measures collshim against its speed and memory targets, and prints a table in Markdown.

The exit status is 1 if a target is missed. `peers` reads what bench/compare.py measured last, the
two-host cases need root, and `torch` needs the collshim package with torch.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import compare
import jobs
from jobs import BENCH, HEADLINE, ROOT, Curve, Job, Report, size_name

MIB = 1 << 20
TWO_HOSTS = (ROOT / "tests/cluster/two-hosts", "mpirun", "-n", "4")


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "x"
    remark: str = ""

    def is_met(self) -> bool:
        return (self.at_least or self.value) <= self.value <= (self.at_most or self.value)

    def __str__(self) -> str:
        bound = self.at_least or self.at_most
        target = f"{'≥' if self.at_least else '≤'} {bound:g}{self.unit}" if bound else ""
        verdict = "" if self.is_met() else " **missed**"
        return f"| {self.name} | {self.value:.2f}{self.unit}{self.remark}{verdict} | {target} |"


def mean_speedup(
    name: str, reports: list[Report], operation: str, at_least: float | None
) -> Figure:
    each = [jobs.mean(jobs.speedups([report], operation)) for report in reports]
    spread = f" ({min(each):.1f} to {max(each):.1f})" if len(each) > 1 else ""
    value = jobs.mean(jobs.speedups(reports, operation))
    return Figure(f"{name} over Open MPI, mean", value, at_least=at_least, remark=spread)


def worst_speedup(name: str, speedups: Curve, at_least: float | None) -> Figure:
    size = min(speedups, key=speedups.__getitem__)
    return Figure(name, speedups[size], at_least=at_least, remark=f" at {size_name(size)}")


def worst_slowdown(name: str, speedups: Curve, at_most: float) -> Figure:
    size = min(speedups, key=speedups.__getitem__)
    return Figure(name, 1 / speedups[size], at_most=at_most, remark=f" at {size_name(size)}")


def headline(launches: int) -> Iterator[Figure]:
    reports = Job().reports(launches, BENCH, *HEADLINE)
    for operation, target in zip(HEADLINE, (3.2, 2.2, 8, 2.8), strict=True):
        speedups = jobs.speedups(reports, operation)
        yield mean_speedup(operation, reports, operation, target)
        yield worst_speedup(f"{operation} over Open MPI, worst size", speedups, at_least=1.2)


def variants(launches: int) -> Iterator[Figure]:
    """Open MPI's reduce_scatter allocates, which costs more before larger calls have been made."""
    reports = Job().reports(launches, BENCH, "reduce_scatter_tensor")
    yield mean_speedup("reduce_scatter_tensor in its own job", reports, "reduce_scatter_tensor", 8)
    reports = Job().reports(launches, BENCH, "broadcast", "-r", "0")
    speedups = jobs.speedups(reports, "broadcast")
    yield mean_speedup("broadcast from a fixed root", reports, "broadcast", None)
    yield worst_speedup("broadcast from a fixed root over Open MPI, worst size", speedups, None)


def peers(_launches: int) -> Iterator[Figure]:
    results = compare.load_results()
    if missing := [name for name in compare.MATCHES if name not in results]:
        sys.exit(f"first run: bench/compare.py {' '.join(missing)}")
    for operation in compare.OPERATIONS:
        best = jobs.lowest(compare.speedups_by_peer(results, operation).values())
        target = 2.5 if operation == "all_reduce" else 1
        yield Figure(f"{operation} over the best peer, mean", jobs.mean(best), at_least=target)


def shared(launches: int) -> Iterator[Figure]:
    reports = Job().reports(launches, BENCH, "--shared", "-b", "4M", "--against", "floor")
    name = "all_reduce in shared buffers from 4 MiB, time over a local `a += b`"
    yield worst_slowdown(name, jobs.speedups(reports, "all_reduce", "floor"), at_most=1.25)


def bfloat16(launches: int) -> Iterator[Figure]:
    reports = Job().reports(launches, BENCH, "-d", "bfloat16", "-b", "64K", "--against", "float32")
    name = "bfloat16 all_reduce from 64 KiB, time over float32's"
    yield worst_slowdown(name, jobs.speedups(reports, "all_reduce", "float32"), at_most=1.3)


def crowded(ranks: int) -> Callable[[int], Iterator[Figure]]:
    mpirun = ("mpirun", "-n", str(ranks), "--oversubscribe", "--bind-to", "none")
    job = Job(("taskset", "-c", "0,1", *mpirun), {"OMPI_MCA_mpi_yield_when_idle": "1"})

    def case(launches: int) -> Iterator[Figure]:
        reports = job.reports(launches, BENCH, *HEADLINE, "-e", "16M", "-N", "5")
        for operation in HEADLINE:
            yield mean_speedup(f"{ranks} ranks on 2 cores, {operation}", reports, operation, 1)

    return case


def slow_link(launches: int) -> Iterator[Figure]:
    megabits, size = 400, 4 * MIB
    job = Job(TWO_HOSTS, {"RATE": f"{megabits}mbit"})
    reports = job.reports(launches, BENCH, "-b", "4M", "-e", "4M", "--against", "mpi,link")
    name = f"Two hosts at {megabits} Mbit/s, 4 MiB all_reduce"
    yield Figure(f"{name} over Open MPI", jobs.speedups(reports, "all_reduce")[size], at_least=1.25)
    for contender, who, target in (
        ("collshim", name, 85),
        ("link", "The same bytes swapped with MPI", None),
    ):
        rate = 8 * size / jobs.microseconds(reports, "all_reduce", contender)[size]
        yield Figure(f"{who}, share of the link", 100 * rate / megabits, at_least=target, unit="%")


def fast_link(launches: int) -> Iterator[Figure]:
    reports = Job(TWO_HOSTS).reports(launches, BENCH, *HEADLINE, "-b", "64", "-e", "16M", "-N", "5")
    for operation in HEADLINE:
        yield mean_speedup(f"Two hosts, unlimited link, {operation}", reports, operation, 0.9)


def mpi_backend(launches: int) -> Iterator[Figure]:
    reports = Job(settings={"COLLSHIM_BACKEND": "mpi"}).reports(launches, BENCH, *HEADLINE, "-b1M")
    for operation in HEADLINE:
        name = f"`mpi` backend from 1 MiB, {operation}, time over plain MPI's"
        yield worst_slowdown(name, jobs.speedups(reports, operation), at_most=1.1)


def torch(launches: int) -> Iterator[Figure]:
    speedups = jobs.speedups(Job().reports(launches, *jobs.TORCH_BENCH), "all_reduce", "gloo")
    for size, target in ((1024, 50), (MIB, 15), (64 * MIB, 5)):
        name = f"`dist.all_reduce` of {size_name(size)} over Gloo"
        yield Figure(name, speedups[size], at_least=target)


def memory(_launches: int) -> Iterator[Figure]:
    def once(job: Job, size: str) -> Report:
        calls = ("-d", "bfloat16", "-b", size, "-e", size, "-w0", "-N1", "-n1", "-c1")
        return job.reports(1, BENCH, *HEADLINE, *calls, "--against", "none")[0]

    for backend in ("shm", "mpi"):
        job = Job(settings={"COLLSHIM_BACKEND": backend})
        small, large = once(job, "64M"), once(job, "1G")
        if backend == "shm":
            shared_mib = large["shared_bytes_per_rank"] / MIB
            yield Figure("Shared memory per rank", shared_mib, at_most=8, unit=" MiB")
        growth = max(large["peak_bytes_beyond_buffers"] - small["peak_bytes_beyond_buffers"], 0)
        name = f"`{backend}` backend, growth of scratch from 64 MiB to 1 GiB messages"
        yield Figure(name, growth / MIB, at_most=8, unit=" MiB")


CASES = {
    "headline": headline,
    "variants": variants,
    "peers": peers,
    "shared": shared,
    "bfloat16": bfloat16,
    "4-ranks": crowded(4),
    "8-ranks": crowded(8),
    "slow-link": slow_link,
    "fast-link": fast_link,
    "mpi-backend": mpi_backend,
    "torch": torch,
    "memory": memory,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)} (all)")
    parser.add_argument("--launches", type=jobs.positive, default=3, help="of each job (3)")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()!r}; the choices are {', '.join(CASES)}")

    missed = False
    print("| Case | Measured | Target |\n|---|---|---|", flush=True)
    for name in arguments.cases or CASES:
        print(f"Measuring {name}", file=sys.stderr)
        for figure in CASES[name](arguments.launches):
            print(figure, flush=True)
            missed |= not figure.is_met()
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
