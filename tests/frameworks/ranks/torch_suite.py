"""Runs the bodies of torch's own distributed_test in one job, with a fresh group for each.

It asks for "gloo", so that every body which Gloo runs is run, under `collshim run` or not.
Each rank writes its outcomes to rank-N.json. Arguments select tests.
"""

import importlib
import json
import os
import sys
import traceback
import unittest
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
os.environ.update(BACKEND="gloo", TEMP_DIR=str(Path.cwd()))
for folder in ("barrier", "test_dir"):
    Path(folder).mkdir(exist_ok=True)

common = importlib.import_module("torch.testing._internal.common_distributed")
common.skip_if_small_worldsize = lambda test: test  # it wants 8 ranks, and the bodies need 3
suite = importlib.import_module("torch.testing._internal.distributed.distributed_test")
SKIP_STATUSES = {skip.exit_code for skip in common.TEST_SKIPS.values()}


class Bodies(suite.TestDistBackend, suite.DistributedTest._DistTestBase):
    def __init__(self, name):
        unittest.TestCase.__init__(self, name)
        self.rank = RANK
        self.file_name = str(Path(f"store-{name}").absolute())


def outcome_of(name):
    case = Bodies(name)
    torch.manual_seed(0)
    timeout = timedelta(seconds=suite.CUSTOM_PG_TIMEOUT.get(name, 20))
    dist.init_process_group("gloo", case.init_method, timeout, SIZE, RANK)
    try:
        getattr(case, name)()
    except unittest.SkipTest:
        return "skipped"
    except SystemExit as ending:
        return "skipped" if ending.code in SKIP_STATUSES else f"exit {ending.code}"
    except Exception:
        return traceback.format_exc(limit=-3)
    else:
        return "passed"


outcomes = {}
meeting = dist.FileStore("meeting", SIZE)
for name in sys.argv[1:] or unittest.defaultTestLoader.getTestCaseNames(Bodies):
    if getattr(getattr(Bodies, name), "__unittest_skip__", False):
        outcomes[name] = "skipped"
        continue
    outcomes[name] = outcome_of(name)
    Path(f"rank-{RANK}.json").write_text(json.dumps(outcomes, indent=1))
    meeting.set(f"{name}/{RANK}", "")
    meeting.wait([f"{name}/{rank}" for rank in range(SIZE)])
    if dist.is_initialized():
        dist.destroy_process_group()
    suite.Barrier.barrier_id = 1000 * len(outcomes)  # a failed body leaves the counts unequal
Path(f"rank-{RANK}.json").write_text(json.dumps(outcomes, indent=1))
