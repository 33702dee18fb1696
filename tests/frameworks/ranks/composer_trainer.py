"""Builds Composer's Trainer and trains two batches. It knows nothing of collshim."""

import os

import torch
from composer import Trainer
from composer.models import ComposerClassifier
from composer.utils import dist
from torch.utils.data import DataLoader, TensorDataset

dist.initialize_dist("cpu")
samples = TensorDataset(torch.randn(64, 4), torch.arange(64) % 2)
trainer = Trainer(
    model=ComposerClassifier(torch.nn.Linear(4, 2), num_classes=2),
    train_dataloader=DataLoader(samples, batch_size=4, sampler=dist.get_sampler(samples)),
    max_duration="2ba",
    device="cpu",
    progress_bar=False,
)
trainer.fit()
seen = trainer.state.timestamp.sample.value
os.write(1, f"rank {dist.get_global_rank()} of {dist.get_world_size()} counted {seen}\n".encode())
