"""One replica under torchft. usage: torchft_replica.py NAME LIGHTHOUSE [STEP_AT_WHICH_IT_DIES]"""

import os
import signal
import sys
from datetime import timedelta

import torch
import torch.distributed as dist
import torchft

from collshim.torch.torchft import ProcessGroupCollshim

STEPS = 40
name, lighthouse, *death = sys.argv[1:]
torch.manual_seed(sum(name.encode()))
network = torch.nn.Linear(4, 1)
inner = torch.optim.SGD(network.parameters(), lr=0.05, momentum=0.9)


def load(state):
    network.load_state_dict(state["network"])
    inner.load_state_dict(state["optimizer"])


store = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
manager = torchft.Manager(
    pg=ProcessGroupCollshim(timeout=timedelta(seconds=30)),
    load_state_dict=load,
    state_dict=lambda: {"network": network.state_dict(), "optimizer": inner.state_dict()},
    min_replica_size=2,
    use_async_quorum=False,
    replica_id=name,
    rank=0,
    world_size=1,
    store_addr="127.0.0.1",
    store_port=store.port,
    lighthouse_addr=lighthouse,
    hostname="127.0.0.1",
)
optimizer = torchft.Optimizer(manager, inner)
first = None
while manager.current_step() < STEPS:
    optimizer.zero_grad()
    first = manager.current_step() if first is None else first
    inputs = torch.randn(16, 4)
    loss = (network(inputs) - inputs.sum(dim=1, keepdim=True)).square().mean()
    if death == [str(manager.current_step())]:
        os.kill(os.getpid(), signal.SIGKILL)
    loss.backward()
    # The DDP of torchft 0.2.0 fails an assertion when a call fails, as it does on Gloo.
    for parameter in network.parameters():
        manager.allreduce(parameter.grad).wait()
    optimizer.step()
print(f"{name} began at step {first}\nweights {network.weight.tolist()[0]}\n", end="")
manager.shutdown(wait=False)
