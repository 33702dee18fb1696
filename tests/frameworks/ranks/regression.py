"""A small model and its data, with the result of one SGD step in one process."""

import torch
from torch import nn

LEARNING_RATE = 0.1
BATCH = 8


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 64))


def loss_of(model, share=slice(None)):
    inputs, targets = torch.randn(2, BATCH, 64, generator=torch.Generator().manual_seed(1))[
        :, share
    ]
    return nn.functional.mse_loss(model(inputs), targets)


def assert_took_one_step(model):
    alone = network()
    before = loss_of(alone)
    before.backward()
    torch.optim.SGD(alone.parameters(), lr=LEARNING_RATE).step()
    assert loss_of(alone) < before - 1e-3
    with torch.no_grad():
        torch.testing.assert_close(loss_of(model), loss_of(alone))
