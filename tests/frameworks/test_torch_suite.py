"""The bodies of torch's own distributed_test, on Gloo and on collshim. Needs expecttest."""

import json

import jobs

RANKS = 3

# It wants DDP's log to name Gloo and count its threads, which torch reads from Gloo's own class.
TEST_FOR_GLOOS_CLASS = {"test_ddp_logging_data_cpu"}


def outcomes(launch, folder):
    """For each body, the ranks' distinct outcomes."""
    folder.mkdir()
    script = '"$srcdir/tests/frameworks/ranks/torch_suite.py"'
    jobs.run(f"by-hand -n {RANKS} {launch} {script}", cwd=folder, timeout=1800).succeeded()
    by_rank = [json.loads((folder / f"rank-{rank}.json").read_text()) for rank in range(RANKS)]
    return {name: {found[name] for found in by_rank} for name in by_rank[0]}


def test_passes_what_gloo_passes(tmp_path):
    gloo = outcomes("python", tmp_path / "gloo")
    ours = outcomes("collshim run python", tmp_path / "collshim")
    expected = [name for name, found in gloo.items() if found == {"passed"}]
    failed = {name: ours[name] for name in expected if ours[name] != {"passed"}}
    print(f"Gloo passes {len(expected)} of {len(gloo)}, and collshim all but {len(failed)} of them")
    assert len(expected) > 100
    assert failed.keys() == TEST_FOR_GLOOS_CLASS, failed
