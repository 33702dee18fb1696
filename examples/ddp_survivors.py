"""DistributedDataParallel loses a rank, and the others train on from what they have in memory.

    srun --no-kill -n 3 python examples/ddp_survivors.py --kill 0

It also runs when started by hand. torchrun and plain mpirun end a job when a rank dies. The
ranks share each batch, so the weights end as they would have with no loss, to rounding.
"""

import argparse
import os
import signal

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import collshim.torch

STEPS = 60
BATCH = 60


class Training:
    def __init__(self, doomed: bool) -> None:
        torch.manual_seed(0)
        self.network = nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 1))
        self.optimizer = torch.optim.SGD(self.network.parameters(), lr=0.05, momentum=0.9)
        self.step = 0
        self.doomed = doomed

    def run(self, group: dist.ProcessGroup | None) -> None:
        rank, ranks = dist.get_rank(group), dist.get_world_size(group)
        self.catch_up(group)
        model = DistributedDataParallel(self.network, process_group=group)
        while self.step < STEPS:
            batch = torch.randn(BATCH, 8, generator=torch.Generator().manual_seed(self.step))
            mine = batch[rank::ranks]
            loss = (model(mine) - mine.sum(dim=1, keepdim=True).sin()).square().sum()
            if self.doomed and self.step == STEPS // 2:
                os.kill(os.getpid(), signal.SIGKILL)
            self.optimizer.zero_grad()
            (loss * ranks / BATCH).backward()
            self.optimizer.step()
            self.step += 1

    def catch_up(self, group: dist.ProcessGroup | None) -> None:
        """A step may have finished on some ranks only, so all take the state of the furthest."""
        mine = self.step, self.network.state_dict(), self.optimizer.state_dict()
        states = [mine] * dist.get_world_size(group)
        dist.all_gather_object(states, mine, group)
        self.step, weights, momenta = max(states, key=lambda state: state[0])
        self.network.load_state_dict(weights)
        self.optimizer.load_state_dict(momenta)


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains on after a rank is lost.")
    parser.add_argument("--kill", type=int, metavar="RANK", help="this rank dies half-way")
    parser.add_argument("--save", metavar="FILE", help="write the weights here")
    arguments = parser.parse_args()

    dist.init_process_group("collshim")
    training = Training(doomed=dist.get_rank() == arguments.kill)
    group = None
    while True:
        try:
            training.run(group)
            break
        except RuntimeError as error:
            if "collshim" not in str(error):
                raise
            group, lost, *_ = collshim.torch.shrink(group)
            if not lost:  # a mismatch would only come again
                raise
        if dist.get_rank(group) == 0:
            print(f"lost ranks {lost} at step {training.step}, and {group.size()} go on")

    if dist.get_rank(group) == 0:
        print(f"finished step {training.step}")
        if arguments.save:
            torch.save(training.network.state_dict(), arguments.save)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
