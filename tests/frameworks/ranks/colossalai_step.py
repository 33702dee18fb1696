"""One step under ColossalAI's Booster on CPU. It knows nothing of collshim."""

import os

import colossalai
import regression
import torch
from colossalai.booster import Booster
from colossalai.booster.plugin import TorchDDPPlugin

colossalai.launch_from_torch(backend="gloo")
rank, size = torch.distributed.get_rank(), torch.distributed.get_world_size()
model = regression.network()
booster = Booster(plugin=TorchDDPPlugin())
model, optimizer, *_ = booster.boost(
    model, torch.optim.SGD(model.parameters(), lr=regression.LEARNING_RATE)
)
booster.backward(regression.loss_of(model, slice(rank, None, size)), optimizer)
optimizer.step()
regression.assert_took_one_step(model)
os.write(1, f"stepped on {size} ranks\n".encode())
