"""torchft replaces a replica that is killed. Needs torchft, and opentelemetry-sdk 1.39 for it."""

import ast

import jobs
import pytest
from torchft.coordination import LighthouseServer

REPLICA = 'python "$srcdir/tests/frameworks/ranks/torchft_replica.py"'


def test_a_replacement_joins_and_ends_with_the_survivors_weights():
    lighthouse = LighthouseServer(bind="127.0.0.1:0", min_replicas=2, heartbeat_timeout_ms=1000)
    address = f"http://127.0.0.1:{lighthouse.address().rpartition(':')[2]}"
    job = jobs.run(
        f"{REPLICA} survivor {address} & "
        f"{REPLICA} victim {address} 10; {REPLICA} replacement {address} && wait $!"
    )
    lighthouse.shutdown()
    job.succeeded().says("rank 1 was lost", "replacement began at step 10")
    first, second = (ast.literal_eval(line.split(" ", 1)[1]) for line in job.lines("weights ["))
    assert first == second == pytest.approx([1] * 4, abs=0.3)
