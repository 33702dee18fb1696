"""torch's Gloo on networks that are hard to choose from, and when it cannot connect."""

import jobs
import pytest

pytestmark = pytest.mark.usefixtures("adapter")

TROUBLE = 'COLLSHIM_BACKEND=gloo by-hand -n 3 python "$ranks/gloo_trouble.py"'


@pytest.mark.parametrize(
    "network",
    [
        "MASTER0=0.0.0.0",
        "NET=dual NAMES=mixed MEET=v6 TORCH_GLOO_LAZY_INIT=1",
        "NET=v6 NAMES=loopback DOCKER=1 MEET=folder",
    ],
)
def test_odd_networks(network):
    job = jobs.run(f'{network} LIMIT=90 odd-networks python "$ranks/hello.py"').succeeded()
    expected = [f"hello from rank {rank} of 2 on collshim: 3" for rank in range(2)]
    assert job.lines("hello from") == expected, job.output


def test_a_failed_start_names_its_cause_on_every_rank():
    job = jobs.run(f"{TROUBLE} at-start")
    files, stop = job.lines("files: "), job.lines("stop: ")
    assert ["on rank 2" in line and "`ulimit -n`" in line for line in files] == [True] * 3, (
        job.output
    )
    assert ["rank 0 holds it" in line for line in stop] == [True] * 2, job.output
    assert "IFNAME" not in job.output
    assert "Traceback" not in job.output


def test_a_dead_ranks_offers_do_not_deafen_the_rest():
    job = jobs.run(f"{TROUBLE} with-offers")
    assert job.lines("threads that wait") == ["threads that wait: 7"] * 3, job.output
    assert job.lines("the survivors") == ["the survivors have 14"] * 2, job.output
