"""Files that the release writes, opened by today's commands."""

import json
import re

import jobs


def test_flight_records(built, tmp_path):
    command = "mpirun -n 3 tests/worker/worker different-calls"
    jobs.run(command, cwd=built, COLLSHIM_TRACE_DIR=tmp_path / "records").succeeded()
    records = [path.read_text() for path in (tmp_path / "records").iterdir()]
    job = jobs.run("collshim trace records --timeline timeline.json", cwd=tmp_path).succeeded()
    groups = len(job.lines(": 3 ranks on shm"))
    assert 3 * groups == len(records), job.output
    # In one group the calls agree, and only an all_to_all's splits differ.
    assert len(job.lines("The ranks part at collective #2:")) == groups - 1, job.output
    job.says(*(re.search(r"collective #2 differs.*", record)[0] for record in records))
    events = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
    calls = sum(record.count("\ncall\t") + record.count("\nmessage\t") for record in records)
    assert sum(event["ph"] == "X" for event in events) == calls


def test_benchmark_report(built, tmp_path):
    """tests/python/test_compare.py has a whole comparison that the release wrote."""
    report, comparison = tmp_path / "report.json", tmp_path / "compare.json"
    command = 'mpirun -n 2 bench/collshim-bench all_reduce -e 1K --json "$report"'
    jobs.run(command, cwd=built, report=report).succeeded()
    written = json.loads(report.read_text())
    old = json.loads((jobs.ROOT / "tests/python/compare-v1.json").read_text())
    comparison.write_text(json.dumps(old | {"jobs": {"system": [written]}}))
    command = 'python "$srcdir/bench/compare.py" --redraw --results "$comparison"'
    job = jobs.run(command, comparison=comparison).succeeded()
    assert len(written["rows"]) == 4
    for row in written["rows"]:
        speedup = row["results"]["mpi"]["median_us"] / row["results"]["collshim"]["median_us"]
        job.says(f"| {speedup:.{2 * (speedup < 100)}f} |")
